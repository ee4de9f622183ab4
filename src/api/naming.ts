/** Names the addresses of a stream from this machine's files, as of the side records that have come so far. */
import { X86 } from "../arch/registers.ts";
import type { Binary } from "../binary/binary.ts";
import { demangle } from "../binary/demangle.ts";
import type { ElfSymbol } from "../binary/elf/types.ts";
import type { Address } from "../model/address.ts";
import { KERNEL_MAPPING } from "../model/perf-records.ts";
import type { FunctionImage, Mapping, Poke, SideRecord, Stack, StackFrame } from "../model/records.ts";
import { Regions } from "../model/regions.ts";
import type { Namer, Place, RawStack } from "../recording/read/chains.ts";
import { Binaries, type DebugOptions } from "../target/binaries.ts";
import { ifReadable, statFile } from "../target/files.ts";
import type { KernelSearch } from "../target/kernel/files.ts";
import { KernelFrames } from "../target/kernel/frames.ts";
import { runningBuildId } from "../target/kernel/modules.ts";
import { KernelText } from "../target/kernel/text.ts";
import { Stacks } from "../target/stacks.ts";

const { ax, bx, cx, dx, si, di, bp, sp, ip, r8 } = X86;
/** DWARF's numbers for perf's, which have the flags and the segment registers after `ip`. */
const PERF_REGISTERS = [
  ax,
  bx,
  cx,
  dx,
  si,
  di,
  bp,
  sp,
  ip,
  ...Array(7),
  ...Array.from({ length: 8 }, (_, n) => r8 + n),
];
const PADDING_LIMIT = 32;
const IMAGE_LIMIT = 1 << 18;

export class AddressNamer implements Namer {
  readonly stacks: Stacks;
  /** The kernel's out-of-line pages and BPF programs, and stacks that have been given their names. */
  private readonly passing = new Regions();
  private renamed = new WeakMap<Stack, Stack>();
  private kernelMapping: Mapping | undefined;
  private kernelText: KernelText | null | undefined;
  private kernelFrames: KernelFrames | undefined;
  /** Functions that have come with a poke: the kernel's by address, and a process's by mapping too. */
  private readonly told = new Set<string>();
  private generation = 0;

  /** @param recording its path, unless the stream is live */
  constructor(
    private readonly recording: string | undefined,
    options: DebugOptions & KernelSearch = {},
  ) {
    const binaries = new Binaries(options);
    this.stacks = new Stacks(binaries, (address) => {
      this.kernelFrames ??= this.kernel && new KernelFrames(this.kernel, binaries, options);
      return this.kernelFrames?.at(address);
    });
  }

  /** Nothing if the recording is of another kernel than this machine runs, and has no copy of it. */
  get kernel(): KernelText | undefined {
    if (this.kernelText === undefined) this.kernelText = this.findKernel() ?? null;
    return this.kernelText ?? undefined;
  }

  add(side: SideRecord): SideRecord {
    if (side.type === "poke") return this.withFunction(side);
    if (side.type === "symbol") {
      if (side.pid === undefined) this.passing.announce(side);
      this.renamed = new WeakMap();
    } else if (side.type === "mapping" && side.name === KERNEL_MAPPING) {
      this.kernelMapping = side;
      if (this.recording !== undefined) this.kernelText = this.kernelFrames = undefined;
    } else {
      this.stacks.note(side);
      this.generation++;
    }
    return side;
  }

  place(pid: number, address: Address): Place {
    const [frame] = this.stack({ pid, kernel: [], user: [address] });
    const { address: _, inlined, ...source } = frame!;
    if (address < 0) return { object: "kernel", ...source };
    const found = this.locate(pid, address);
    return found ? { object: found.mapping.name, address: found.linked, ...source } : {};
  }

  stack({ pid, kernel, user, copy }: RawStack): Stack {
    let stack: Stack;
    if (copy) {
      const registers = Array(ip + 1).fill(NaN);
      for (const [index, number] of PERF_REGISTERS.entries())
        if (number !== undefined) registers[number] = copy.registers[index] ?? NaN;
      stack = this.stacks.stackOf(this.stacks.unwind(this.stacks.follow(pid, kernel), registers, copy.bytes));
    } else stack = this.stacks.symbolize(pid, [...kernel, ...user]);
    return this.named(stack);
  }

  /** The stack with the names that out-of-line pages and BPF programs have now. Kernel frames come first. */
  named(stack: Stack): Stack {
    if (this.passing.all.length === 0 || !(stack[0] && stack[0].address < 0)) return stack;
    if (!this.renamed.has(stack)) this.renamed.set(stack, this.withPassingNames(stack));
    return this.renamed.get(stack)!;
  }

  /** In the kernel, without a `pid`. */
  functionAt(address: Address, pid?: number): FunctionImage | undefined {
    if (pid === undefined) return this.withKernelBytes(this.kernel?.functionAt(address));
    const found = this.locate(pid, address);
    const symbol = found && ifReadable(() => found.binary.symbols.covering(found.linked));
    return symbol && imageOf(found.binary, symbol, address - found.linked);
  }

  functionNamed(name: string, pid?: number): FunctionImage | undefined {
    if (pid === undefined) {
      const address = this.kernel?.symbols.named(name)[0]?.address;
      const image = address ? this.functionAt(address) : undefined;
      return image?.bytes && image;
    }
    for (const mapping of this.stacks.mappingsOf(pid).toReversed()) {
      const binary = this.stacks.code.binaryOf(mapping);
      const symbol = ifReadable(() => binary?.symbols.named(name).find(({ kind }) => kind === "function"));
      const offset = symbol && binary?.elf.offsetOf(symbol.address);
      const address = mapping.start + (offset ?? NaN) - mapping.offset;
      if (address >= mapping.start && address < mapping.end)
        return imageOf(binary!, symbol!, address - symbol!.address);
    }
    return undefined;
  }

  private withFunction(poke: Poke): Poke {
    const { pid, address } = poke;
    const inPlace = poke.old.length > 0 && poke.new.length > 0;
    if (poke.function || (pid === undefined ? this.passing.at(address, Infinity) : !inPlace)) return poke;
    const found = pid === undefined ? this.kernel?.functionAt(address) : this.functionAt(address, pid);
    const key = pid === undefined ? `${found?.address}` : `${pid} ${this.generation} ${found?.address}`;
    if (!found || this.told.has(key)) return poke;
    this.told.add(key);
    return { ...poke, function: pid === undefined ? this.withKernelBytes(found) : found };
  }

  private withKernelBytes(place: FunctionImage | undefined): FunctionImage | undefined {
    const bytes = place && this.kernel?.bytesAt(place.address, Math.min(place.size, IMAGE_LIMIT));
    return place && { ...place, ...(bytes && { bytes }) };
  }

  private withPassingNames(stack: Stack): Stack {
    const named = stack.map((frame): StackFrame => {
      const region = this.passing.at(frame.address, Infinity);
      return region ? { ...frame, function: region.name } : frame;
    });
    return named.some((frame, index) => frame !== stack[index]) ? named : stack;
  }

  private locate(pid: number, address: Address): { mapping: Mapping; binary: Binary; linked: Address } | undefined {
    const mapping = this.stacks.mappingsOf(pid).find(({ start, end }) => address >= start && address < end);
    const binary = mapping && this.stacks.code.binaryOf(mapping);
    const linked = mapping && this.stacks.code.linked(mapping, address);
    return mapping && binary && linked !== undefined ? { mapping, binary, linked } : undefined;
  }

  private findKernel(): KernelText | undefined {
    if (this.recording === undefined) return new KernelText();
    const copy = `${this.recording.replace(/\/data$/, "")}/kcore_dir`;
    if (statFile(`${copy}/kallsyms`)) return new KernelText(copy);
    if (!this.kernelMapping) return undefined;
    const { buildId, offset } = this.kernelMapping;
    if (buildId !== undefined && !buildId.startsWith(runningBuildId() ?? "?")) return undefined;
    // The pipe form has no build ids, which leaves the kernel's random address to tell by.
    const running = new KernelText("/proc", offset);
    return buildId !== undefined || running.start === offset ? running : undefined;
  }
}

function imageOf(binary: Binary, symbol: ElfSymbol, bias: number): FunctionImage {
  const room = (binary.symbols.after(symbol.address) ?? symbol.address) - symbol.address;
  // A patch may reach into the padding that follows.
  const size = symbol.size ? Math.max(symbol.size, Math.min(room, symbol.size + PADDING_LIMIT)) : room;
  const bytes = binary.bytesAt(symbol.address, Math.min(size, IMAGE_LIMIT));
  return {
    name: demangle(symbol.name),
    object: binary.name,
    address: symbol.address + bias,
    size,
    ...(bytes && { bytes: new Uint8Array(bytes) }),
  };
}
