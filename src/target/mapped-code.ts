/** What is known about the code at an address of a process: how to step to its caller, and what to call it. */
import type { Binary } from "../binary/binary.ts";
import {
  ENTRY_STEP,
  FRAME_POINTER_STEP,
  SIGNAL_RETURN,
  SIGNAL_STEP,
  type Step,
  stepOf,
} from "../binary/frames/unwind.ts";
import { type SourceFrame, sourceFrames, symbolFrame } from "../binary/symbolize.ts";
import type { Address } from "../model/address.ts";
import type { Mapping } from "../model/records.ts";
import type { Binaries } from "./binaries.ts";
import { ifReadable, statFile } from "./files.ts";

export interface Code {
  /** Nothing in a thread's first function. */
  readonly step: Step | undefined;
  /** Whether `step` only assumes a convention. */
  readonly guessed: boolean;
  /** Whether this is a signal's trampoline, so that the next address is no return address. */
  readonly signal: boolean;
  readonly frames: readonly SourceFrame[];
}

export const UNKNOWN_CODE: Code = {
  step: FRAME_POINTER_STEP,
  guessed: true,
  signal: false,
  frames: [{ inlined: false }],
};

/** Go's call-frame information does not say where a stack ends. */
const GO_ROOTS = /^runtime\.(goexit|mstart|rt0_go|mcall|morestack|systemstack)(\.abi0)?$/;

/** The code at a file's entry point makes its first call within this many bytes. */
const START_SIZE = 32;

/** The loader's, and musl's, has no call-frame information to say that nothing called it. */
function isStart({ elf }: Binary, address: Address): boolean {
  return elf.entry > 0 && address >= elf.entry && address < elf.entry + START_SIZE;
}

function describe(binary: Binary, address: Address, returned: boolean): Code {
  const inside = returned ? address - 1 : address;
  const entry = ifReadable(() => binary.frames.entryAt(inside));
  const row = entry && ifReadable(() => binary.frames.rowAt(inside));
  // The kernel makes a handler return to the trampoline's first instruction, which no call comes before.
  const trampoline = ifReadable(() => binary.bytesAt(address, SIGNAL_RETURN.length)?.equals(SIGNAL_RETURN)) === true;
  const signal = trampoline || entry?.signal === true;
  const named = signal ? address : inside;
  let known: Code["frames"] | undefined;
  // Names take far longer to find than steps, and a live run must learn its steps quickly.
  const frames = (): Code["frames"] => {
    known ??=
      ifReadable(() => sourceFrames(binary, named)) ??
      ifReadable(() => [symbolFrame(binary, named)]) ??
      UNKNOWN_CODE.frames;
    return known;
  };
  const atEntry = !row && !returned && ifReadable(() => binary.symbols.at(address).length > 0);
  const step = trampoline ? SIGNAL_STEP : row ? stepOf(row) : atEntry ? ENTRY_STEP : FRAME_POINTER_STEP;
  const root = binary.go && GO_ROOTS.test(ifReadable(() => binary.symbols.covering(inside)?.name) ?? "");
  return {
    step: root || (!row && isStart(binary, inside)) ? undefined : step,
    guessed: !row && !trampoline,
    signal,
    get frames() {
      return frames();
    },
  };
}

/** Shared by all processes, so it grows with the code that was seen and not with time. */
export class MappedCode {
  private readonly files = new WeakMap<Mapping, Binary | undefined>();
  private readonly described = new Map<Binary, Map<number, Code>>();
  private readonly refused = new Set<string>();

  constructor(private readonly binaries: Binaries) {}

  private open({ name, path = name, buildId }: Pick<Mapping, "name" | "path" | "buildId">): Binary | undefined {
    const root = /^\/proc\/\d+\/root/.exec(path)?.[0];
    const binary =
      name === "[vdso]" ? this.binaries.vdso() : ifReadable(() => this.binaries.open(path, { name, root }));
    // perf pads a build id with zeros.
    if (!binary || !buildId || buildId.startsWith(binary.buildId?.slice(0, 40) ?? "?")) return binary;
    // The path was found by address, where another library may have been by then.
    if (path !== name && statFile(name)) return this.open({ name, buildId });
    if (!this.refused.has(name))
      this.binaries.options.notify?.(`${name} is not the build that ran, so its frames have no names`);
    this.refused.add(name);
    return undefined;
  }

  binaryOf(mapping: Mapping): Binary | undefined {
    if (!this.files.has(mapping)) this.files.set(mapping, this.open(mapping));
    return this.files.get(mapping);
  }

  /** The address as linked. */
  linked(mapping: Mapping, address: Address): Address | undefined {
    return this.binaryOf(mapping)?.elf.addressOfOffset(address - mapping.start + mapping.offset);
  }

  /** @param returned whether the address is a return address */
  at(mapping: Mapping, address: Address, returned: boolean): Code {
    const binary = this.binaryOf(mapping);
    const linked = this.linked(mapping, address);
    if (!binary || linked === undefined) return UNKNOWN_CODE;
    const known = this.described.get(binary) ?? new Map<number, Code>();
    this.described.set(binary, known);
    const key = returned ? linked - 0.5 : linked;
    if (!known.has(key)) known.set(key, describe(binary, linked, returned));
    return known.get(key)!;
  }
}
