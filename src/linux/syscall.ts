/** Raw system calls, through the C library's `syscall`. The foreign-function layer loads on first use. */
import { getSystemErrorMap } from "node:util";
import type Koffi from "koffi";

/** A buffer is passed as its address, and stays in place for the call. */
export type Argument = number | bigint | Uint8Array;

/** A system call failed. A caller that can explain the code turns this into a `SondeError`. */
export class SystemError extends Error {
  readonly code: string;

  constructor(
    readonly call: string,
    readonly errno: number,
  ) {
    const [code, text] = getSystemErrorMap().get(-errno) ?? [`errno ${errno}`, `error ${errno}`];
    super(`${call}: ${text}`);
    this.code = code;
  }
}

interface Foreign {
  readonly koffi: typeof Koffi;
  readonly libc: ReturnType<typeof Koffi.load>;
  readonly syscall: (...words: (number | bigint)[]) => number | bigint;
}

let loaded: Foreign | undefined;

export function foreign(): Foreign {
  if (!loaded) {
    const koffi: typeof Koffi = require("koffi");
    const libc = koffi.load(null);
    loaded = { koffi, libc, syscall: libc.func("syscall", "long", Array(7).fill("long")) };
  }
  return loaded;
}

/** Where a buffer's bytes are. Keep the buffer alive for as long as the address is in use. */
export function addressOfBuffer(buffer: Uint8Array): number {
  return Number(foreign().koffi.address(buffer.buffer)) + buffer.byteOffset;
}

function wordsOf(given: readonly Argument[]): (number | bigint)[] {
  return [0, 1, 2, 3, 4, 5].map((index) => {
    const word = given[index] ?? 0;
    return typeof word === "object" ? addressOfBuffer(word) : word;
  });
}

/** Gives the result, or the negated error number. */
export function trySyscall(number: number, ...given: Argument[]): number {
  const { koffi, syscall } = foreign();
  const result = Number(syscall(number, ...wordsOf(given)));
  return result === -1 ? -koffi.errno() : result;
}

/** Makes the call on a thread of Node's pool, and gives its result or -1. Node cannot exit until it ends. */
export function syscallInBackground(number: number, ...given: Argument[]): Promise<number> {
  const syscall = foreign().syscall as unknown as { async(...words: unknown[]): void };
  return new Promise((resolve) => {
    syscall.async(number, ...wordsOf(given), (_error: unknown, result: number | bigint) => {
      // The buffers have had to stay alive until now.
      given.length = 0;
      resolve(Number(result));
    });
  });
}

/** Gives the result of `trySyscall`, or throws its error. */
export function checked(call: string, result: number): number {
  if (result < 0 && result > -4096) throw new SystemError(call, -result);
  return result;
}
