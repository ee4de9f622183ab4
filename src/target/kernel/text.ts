/** The names and the bytes of a kernel's code: the running one's, or the copy that `perf record --kcore` keeps. */
import fs from "node:fs";
import { readCoreSegments } from "../../binary/elf/headers.ts";
import type { Segment } from "../../binary/elf/types.ts";
import { type Address, addressOf } from "../../model/address.ts";
import { KERNEL_MAPPING, KERNEL_PID } from "../../model/perf-records.ts";
import type { FunctionImage, Mapping, Time } from "../../model/records.ts";
import { ifReadable, statFile } from "../files.ts";
import { linesOf, readIfAllowed, runningBuildId } from "./modules.ts";
import { KernelSymbols } from "./symbols.ts";

const CORE_HEADERS_SIZE = 1 << 16;
/** Code that comes and goes, which a table of symbols names only for the moment at which it was read. */
const PASSING = /^(bpf|__builtin__\w+)$/;

export class KernelText {
  readonly symbols: KernelSymbols;
  private segments: readonly Segment[] | undefined;

  /**
   * @param folder where `kallsyms` and `kcore` are
   * @param recordedAt where `_text` was in a recording that was not made together with these files
   */
  constructor(
    private readonly folder = "/proc",
    readonly recordedAt?: Address,
  ) {
    const path = `${folder}/kallsyms`;
    this.symbols = new KernelSymbols((statFile(path) && readIfAllowed(path)) ?? Buffer.alloc(0));
  }

  /** Whether it is the build that is running, if perhaps of another boot. */
  get isRunning(): boolean {
    return this.folder === "/proc";
  }

  /** Nothing where the kernel hides its addresses. */
  get start(): Address | undefined {
    return ifReadable(() => this.symbols.text);
  }

  /** Another boot has its code elsewhere: the kernel's as a whole, and each module's on its own. */
  functionAt(address: Address): Omit<FunctionImage, "bytes"> | undefined {
    const shift = this.recordedAt === undefined ? 0 : (this.start ?? NaN) - this.recordedAt;
    const symbol = this.symbols.covering(address + shift);
    if (!symbol || (symbol.module !== undefined && shift !== 0)) return undefined;
    if (PASSING.test(symbol.module ?? "") && this.isRunning) return undefined;
    return { name: symbol.name, address: symbol.address - shift, size: symbol.end - symbol.address };
  }

  /** The running kernel's code says nothing about an earlier recording's: any of it may have been patched since. */
  bytesAt(address: Address, size: number): Buffer | undefined {
    if (this.recordedAt !== undefined) return undefined;
    const path = `${this.folder}/kcore`;
    this.segments ??= ifReadable(() => readCoreSegments(readPart(path, 0, CORE_HEADERS_SIZE), path)) ?? [];
    const segment = this.segments.findLast(
      (one) => address >= one.address && address + size <= one.address + one.fileSize,
    );
    const bytes = segment && readPart(path, segment.offset + (address - segment.address), size);
    return bytes?.length === size ? bytes : undefined;
  }

  /** Where the running kernel and its modules are, as perf wants to be told. */
  mappings(time: Time): Mapping[] {
    const [start, end] = [this.start, this.symbols.named("_etext")[0]?.address];
    if (start === undefined || end === undefined) return [];
    const mapping = (
      name: string,
      start: Address,
      end: Address,
      offset: number,
      buildId: string | undefined,
    ): Mapping => ({ type: "mapping", time, pid: KERNEL_PID, name, start, end, offset, ...(buildId && { buildId }) });
    const modules = linesOf("/proc/modules").map((line) => {
      const [name = "", size, , , , base = "0"] = line.split(" ");
      const address = addressOf(BigInt(base));
      return mapping(`[${name}]`, address, address + Number(size), 0, runningBuildId(name));
    });
    return [mapping(KERNEL_MAPPING, start, end, start, runningBuildId()), ...modules];
  }
}

/** No bytes if the file is closed to this user, as /proc/kcore is under lockdown. */
function readPart(path: string, position: number, size: number): Buffer {
  const bytes = Buffer.alloc(size);
  let descriptor: number | undefined;
  try {
    if (!statFile(path)) return Buffer.alloc(0);
    descriptor = fs.openSync(path, "r");
    return bytes.subarray(0, fs.readSync(descriptor, bytes, 0, size, position));
  } catch {
    return Buffer.alloc(0);
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}
