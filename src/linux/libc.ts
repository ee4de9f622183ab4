/** Functions of the C library by name, for those whose arguments and result are all integers or pointers. */
import { type Argument, addressOfBuffer, checked, foreign } from "./syscall.ts";

type Call = (...words: (number | bigint)[]) => number | bigint;
const functions = new Map<string, Call>();

/** Gives the result, or the negated error number if the result is -1. */
export function tryLibc(name: string, ...given: Argument[]): number {
  const { koffi, libc } = foreign();
  let call = functions.get(name);
  if (!call) {
    call = libc.func(name, "int", Array(given.length).fill("long")) as Call;
    functions.set(name, call);
  }
  const result = Number(call(...given.map((word) => (typeof word === "object" ? addressOfBuffer(word) : word))));
  return result === -1 ? -koffi.errno() : result;
}

export function libc(name: string, ...given: Argument[]): number {
  return checked(name, tryLibc(name, ...given));
}

/** Room for any of the C library's opaque structures. */
export const OPAQUE_SIZE = 512;
