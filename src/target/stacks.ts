/** Turns copies of stacks, or lists of addresses, into call stacks, following what each process has mapped. */
import { Register, Unwinder } from "../binary/frames/unwind.ts";
import type { Address } from "../model/address.ts";
import type { Fork, Mapping, Stack, StackFrame } from "../model/records.ts";
import type { Binaries } from "./binaries.ts";
import { type Code, MappedCode, UNKNOWN_CODE } from "./mapped-code.ts";

/** The most frames in a stack, inlined ones aside. */
export const STACK_DEPTH_LIMIT = 512;
/** Past these, the stacks seen so far are forgotten, and so is the process that was heard of least lately. */
const PATH_LIMIT = 200_000;
const PROCESS_LIMIT = 1 << 15;

/** The innermost frames of some stacks, up to `address`. A stack that was seen before costs one step for each frame. */
export class Path {
  /** The caller that came last time, which mostly comes again. */
  recent: Path | undefined;
  callers: Map<Address, Path> | undefined;
  stack: Stack | undefined;

  constructor(
    readonly callee: Path | undefined,
    readonly address: Address,
    readonly code: Code,
    readonly mapped: boolean,
    /** An address in the instruction: for a return address, in the call before it. */
    readonly inside = address,
  ) {}
}

/** Forked processes share one until either maps something. */
interface Space {
  /** The newest first. */
  readonly mappings: readonly Mapping[];
  root?: Path | undefined;
}

export type KernelFrame = (address: Address, isReturnAddress: boolean) => StackFrame;

export class Stacks {
  readonly code: MappedCode;
  private readonly unwinder = new Unwinder();
  private readonly spaces = new Map<number, Space>();
  private pid = NaN;
  private space: Space = { mappings: [] };
  private paths = 0;

  constructor(
    binaries: Binaries,
    private readonly kernelFrame?: KernelFrame,
  ) {
    this.code = new MappedCode(binaries);
  }

  note(record: Mapping | Fork): void {
    if (record.type === "fork") this.enter(record.pid, this.spaces.get(record.parent));
    else {
      const old = this.spaces.get(record.pid)?.mappings ?? [];
      this.enter(record.pid, {
        mappings: [record, ...old.filter(({ start, end }) => start < record.start || end > record.end)],
      });
    }
  }

  /** The newest first. */
  mappingsOf(pid: number): readonly Mapping[] {
    return this.spaces.get(pid)?.mappings ?? [];
  }

  private enter(pid: number, space: Space = { mappings: [] }): void {
    this.pid = pid;
    this.space = space;
    this.spaces.delete(pid);
    this.spaces.set(pid, space);
    if (this.spaces.size > PROCESS_LIMIT) this.spaces.delete(this.spaces.keys().next().value!);
  }

  private rootOf(pid: number): Path {
    if (pid !== this.pid) this.enter(pid, this.spaces.get(pid));
    if (this.paths > PATH_LIMIT) {
      for (const space of this.spaces.values()) space.root = undefined;
      this.paths = 0;
    }
    this.space.root ??= new Path(undefined, 0, UNKNOWN_CODE, false);
    return this.space.root;
  }

  private extend(path: Path, address: Address): Path {
    if (path.recent?.address === address) return path.recent;
    let caller = path.callers?.get(address);
    if (!caller) {
      caller = this.newPath(path, address);
      if (path.recent)
        path.callers = (path.callers ?? new Map([[path.recent.address, path.recent]])).set(address, caller);
    }
    path.recent = caller;
    return caller;
  }

  private newPath(callee: Path, address: Address): Path {
    this.paths++;
    // A thread that is in the kernel got there by no call.
    const returned = callee.callee !== undefined && !callee.code.signal && callee.address < 0 === address < 0;
    if (address < 0) {
      const frames = this.kernelFrame ? [this.kernelFrame(address, returned)] : UNKNOWN_CODE.frames;
      return new Path(callee, address, { ...UNKNOWN_CODE, frames }, true);
    }
    const inside = returned ? address - 1 : address;
    const mapping = this.space.mappings.find(({ start, end }) => inside >= start && inside < end);
    return new Path(
      callee,
      address,
      mapping ? this.code.at(mapping, address, returned) : UNKNOWN_CODE,
      mapping !== undefined,
      inside,
    );
  }

  stackOf(path: Path): Stack {
    if (!path.stack) {
      const parts: StackFrame[][] = [];
      for (let at = path; at.callee; at = at.callee)
        parts.push(at.code.frames.map((frame) => ({ ...frame, address: at.address })));
      path.stack = parts.reverse().flat();
      this.paths += parts.length;
    }
    return path.stack;
  }

  /** @param addresses innermost first: a program counter, then return addresses. Negative ones are the kernel's. */
  symbolize(pid: number, addresses: ArrayLike<Address>, count = addresses.length): Stack {
    return this.stackOf(this.follow(pid, addresses, count));
  }

  /** As `symbolize`, with the naming left for `stackOf`. */
  follow(pid: number, addresses: ArrayLike<Address>, count = addresses.length): Path {
    let path = this.rootOf(pid);
    for (let index = 0; index < count && index < STACK_DEPTH_LIMIT; index++)
      path = this.extend(path, addresses[index]!);
    return path;
  }

  /**
   * @param registers x86-64's, by DWARF number, with the program counter at 16; NaN where not known
   * @param size how many bytes of `data`, from `offset`, are a copy of the stack from the stack pointer up
   * @param kernel the kernel's frames above the user's, as for `symbolize`
   */
  unwind(
    pid: number,
    registers: ArrayLike<number>,
    data: Buffer,
    offset: number,
    size: number,
    kernel?: ArrayLike<Address>,
  ): Path {
    let path = this.rootOf(pid);
    if (kernel) for (let index = 0; index < kernel.length; index++) path = this.extend(path, kernel[index]!);
    const { unwinder } = this;
    unwinder.start(registers, data, offset, size);
    if (!(unwinder.registers[Register.pc]! > 0)) return path;
    path = this.extend(path, unwinder.registers[Register.pc]!);
    for (let depth = 1; depth < STACK_DEPTH_LIMIT && path.code.step && unwinder.step(path.code.step); depth++) {
      const caller = this.extend(path, unwinder.registers[Register.pc]!);
      // A guess that leads to no code was wrong.
      if (path.code.guessed && !caller.mapped) break;
      path = caller;
    }
    return path;
  }
}
