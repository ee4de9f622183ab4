/** Another process's memory, through /proc/PID/mem, which also writes where the process itself may not. */
import fs from "node:fs";
import { tryLibc } from "./libc.ts";
import { member, words } from "./struct.ts";
import { SystemError } from "./syscall.ts";

const INPUT_OUTPUT_ERROR = 5;

/** It stays with the address space that it was opened on, so after an exec it reads nothing. */
export class ProcessMemory implements Disposable {
  private readonly descriptor: number;

  constructor(tid: number) {
    this.descriptor = fs.openSync(`/proc/${tid}/mem`, "r+");
  }

  /** As many of the bytes as are mapped. */
  readSome(address: number, size: number): Buffer {
    const bytes = Buffer.alloc(size);
    return bytes.subarray(0, Math.max(0, tryLibc("pread", this.descriptor, bytes, size, address)));
  }

  read(address: number, size: number): Buffer {
    const bytes = this.readSome(address, size);
    if (bytes.length < size) throw new SystemError("reading the process's memory", INPUT_OUTPUT_ERROR);
    return bytes;
  }

  write(address: number, bytes: Uint8Array): void {
    const written = tryLibc("pwrite", this.descriptor, bytes, bytes.length, address);
    if (written !== bytes.length)
      throw new SystemError("writing the process's memory", written < 0 ? -written : INPUT_OUTPUT_ERROR);
  }

  integer(address: number, size: 2 | 4 | 8): number {
    return member(this.read(address, size), [0, size]);
  }

  setInteger(address: number, size: 2 | 4 | 8, value: number): void {
    this.write(address, words([value]).subarray(0, size));
  }

  [Symbol.dispose](): void {
    fs.closeSync(this.descriptor);
  }
}
