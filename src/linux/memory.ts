/** Files and shared memory mapped into sonde's own address space. */
import { libc } from "./libc.ts";
import { checked, foreign } from "./syscall.ts";

export const Protection = { none: 0, read: 1, write: 2, execute: 4 } as const;
export const MapFlag = { shared: 1, private: 2, anonymous: 0x20, noReserve: 0x4000, populate: 0x8000 } as const;

const MADV_DONTNEED = 4;

type Call = (...words: number[]) => number | bigint;
let calls: { readonly mmap: Call; readonly munmap: Call } | undefined;

/** By name, not by number: files are read on every architecture. */
function libcCalls(): NonNullable<typeof calls> {
  const { libc } = foreign();
  calls ??= {
    mmap: libc.func("long mmap(long, size_t, int, int, int, long)"),
    munmap: libc.func("int munmap(long, size_t)"),
  };
  return calls;
}

const unused = new FinalizationRegistry<readonly [address: number, size: number]>((range) =>
  libcCalls().munmap(...range),
);

/** Touching `bytes` after disposal crashes the process, so nothing may keep a view of it. */
export class MappedMemory implements Disposable {
  readonly address: number;
  readonly bytes: ArrayBuffer;
  private mapped = true;

  constructor(
    readonly size: number,
    protection: number,
    flags: number,
    descriptor = -1,
    offset = 0,
  ) {
    const { koffi } = foreign();
    const address = Number(libcCalls().mmap(0, size, protection, flags, descriptor, offset));
    this.address = checked("mmap", address === -1 ? -koffi.errno() : address);
    this.bytes = koffi.view(BigInt(address), size);
  }

  /** Instead of disposal: it goes once nothing has a view of it. */
  leaveToCollector(): void {
    unused.register(this.bytes, [this.address, this.size]);
  }

  /** Takes the pages of a read-only file out of this process's resident set. */
  dropPages(): void {
    libc("madvise", this.address, this.size, MADV_DONTNEED);
  }

  [Symbol.dispose](): void {
    if (this.mapped) libcCalls().munmap(this.address, this.size);
    this.mapped = false;
  }
}
