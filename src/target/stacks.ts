/** Turns copies of stacks, or lists of addresses, into call stacks, following what each process has mapped. */
import { Register, Unwinder } from "../binary/frames/unwind.ts";
import { sourceFrame } from "../binary/symbolize.ts";
import type { Address } from "../model/address.ts";
import { followsCall, type Site } from "../model/plan.ts";
import type { Fork, Mapping, Stack, StackFrame } from "../model/records.ts";
import type { Binaries } from "./binaries.ts";
import { type Code, MappedCode, UNKNOWN_CODE } from "./mapped-code.ts";

/** The most frames in a stack, inlined ones aside. */
const STACK_DEPTH_LIMIT = 512;
/** Past these, the stacks seen so far are forgotten, and so is the process that was heard of least lately. */
const PATH_LIMIT = 200_000;
const PROCESS_LIMIT = 1 << 15;

/** Stands for the frames that are left out of a stack that is too deep, or that cannot be followed further. */
const CUT = 0;
const CUT_CODE: Code = { ...UNKNOWN_CODE, frames: [{ function: "[truncated]", inlined: false }] };

/** The innermost frames of some stacks, up to `address`. A stack that was seen before costs one step for each frame. */
export class Path {
  /** The caller that came last time, which mostly comes again. */
  recent: Path | undefined;
  callers: Map<Address, Path> | undefined;
  stack: Stack | undefined;
  /** Of the path without frames that a site's stacks start from. */
  site: Site | undefined;
  readonly depth: number;

  constructor(
    readonly callee: Path | undefined,
    readonly address: Address,
    readonly code: Code,
    readonly mapped: boolean,
    /** An address in the instruction: for a return address, in the call before it. */
    readonly inside = address,
  ) {
    this.depth = callee ? callee.depth + 1 : 0;
  }
}

/** Forked processes share one until either maps something. */
interface Space {
  /** The newest first. */
  readonly mappings: readonly Mapping[];
  roots?: Map<Site | undefined, Path> | undefined;
}

/**
 * An instruction may belong to functions that are inlined deeper than the site's, to none of it, or to one that it
 * jumped to. So a site that debug information placed says for itself what its frames are.
 * @param left its function has returned, so that the frames `here` are the caller's
 */
function framesAt(site: Site, here: () => Code["frames"], left: boolean): Code["frames"] {
  if (!site.function || !(site.hosts || site.kind === "return")) return here();
  const places = [site, ...(site.hosts ?? [])];
  const own = places.map((place, index) =>
    sourceFrame(place.function, place.file, place.line, index < places.length - 1),
  );
  return left ? [...own, ...here()] : own;
}

type KernelNamer = (address: Address) => Code["frames"] | undefined;

export class Stacks {
  readonly code: MappedCode;
  private readonly unwinder = new Unwinder();
  private readonly spaces = new Map<number, Space>();
  /** The frames of some code, at the address that it had last. */
  private readonly placed = new WeakMap<Code, Stack>();
  private pid = NaN;
  private space: Space = { mappings: [] };
  private paths = 0;

  constructor(
    binaries: Binaries,
    private readonly kernelFrames?: KernelNamer,
  ) {
    this.code = new MappedCode(binaries);
  }

  note(record: Mapping | Fork): void {
    if (record.type === "fork") {
      // A parent that only ever forks must not be forgotten.
      this.enter(record.parent, this.spaces.get(record.parent));
      this.enter(record.pid, this.space);
    } else {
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

  private rootOf(pid: number, site: Site | undefined): Path {
    if (pid !== this.pid) this.enter(pid, this.spaces.get(pid));
    if (this.paths > PATH_LIMIT) {
      for (const space of this.spaces.values()) space.roots = undefined;
      this.paths = 0;
    }
    this.space.roots ??= new Map();
    let root = this.space.roots.get(site);
    if (!root) {
      root = new Path(undefined, 0, UNKNOWN_CODE, false);
      root.site = site;
      this.space.roots.set(site, root);
    }
    return root;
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
    if (address === CUT) return new Path(callee, address, CUT_CODE, false);
    const { site } = callee;
    // A thread that is in the kernel got there by no call.
    const returned = callee.callee !== undefined && !callee.code.signal && callee.address < 0 === address < 0;
    const inside = returned ? address - 1 : address;
    if (address < 0) return new Path(callee, address, this.inKernel(site, inside), true);
    const mapping = this.space.mappings.find(({ start, end }) => inside >= start && inside < end);
    const code = mapping ? this.code.at(mapping, address, returned) : UNKNOWN_CODE;
    return new Path(
      callee,
      address,
      site && mapping ? this.atSite(site, mapping, address, code) : code,
      !!mapping,
      inside,
    );
  }

  private inKernel(site: Site | undefined, address: Address): Code {
    const at = (inside: Address): Code["frames"] => this.kernelFrames?.(inside) ?? UNKNOWN_CODE.frames;
    return {
      ...UNKNOWN_CODE,
      get frames() {
        if (!site) return at(address);
        // The kernel's return probe fires once the caller's address is back in the program counter.
        const left = site.kind === "return" && at(address).at(-1)!.function !== site.function;
        return framesAt(site, () => at(left ? address - 1 : address), left);
      },
    };
  }

  private atSite(site: Site, mapping: Mapping, address: Address, { step, guessed, signal }: Code): Code {
    const linked = this.code.linked(mapping, address);
    const left = site.call?.exits?.some((exit) => exit.address === linked && followsCall(exit)) ?? false;
    const here = this.code.at(mapping, address, left);
    return {
      step,
      guessed,
      signal,
      get frames() {
        return framesAt(site, () => here.frames, left);
      },
    };
  }

  stackOf(path: Path): Stack {
    if (!path.stack) {
      const stack: StackFrame[] = [];
      for (let at = path; at.callee; at = at.callee) {
        const frames = this.framesOf(at);
        for (let index = frames.length; index-- > 0; ) stack.push(frames[index]!);
      }
      path.stack = stack.reverse();
      this.paths += path.depth;
    }
    return path.stack;
  }

  /** An interpreter has a great many stacks of few frames. They share objects, by which a recording knows them. */
  private framesOf({ code, address }: Path): Stack {
    let frames = this.placed.get(code);
    if (frames?.[0]?.address !== address) {
      frames = code.frames.map((frame) => ({ ...frame, address }));
      this.placed.set(code, frames);
    }
    return frames;
  }

  /** @param addresses innermost first: a program counter, then return addresses. Negative ones are the kernel's. */
  symbolize(pid: number, addresses: readonly Address[]): Stack {
    return this.stackOf(this.follow(pid, addresses));
  }

  /** As `symbolize`, with the naming left for `stackOf`. The stack of a site's hit starts with that site's function. */
  follow(pid: number, addresses: readonly Address[], site?: Site): Path {
    let path = this.rootOf(pid, site);
    for (const address of addresses) {
      if (address === CUT) break;
      if (path.depth >= STACK_DEPTH_LIMIT) return this.extend(path, CUT);
      path = this.extend(path, address);
    }
    return path;
  }

  /** The same addresses, as the process's present mappings name them. */
  again(pid: number, path: Path): Path {
    const addresses: Address[] = [];
    let root = path;
    for (; root.callee; root = root.callee) addresses.push(root.address);
    const renewed = this.follow(pid, addresses.reverse(), root.site);
    return path.address === CUT && renewed.address !== CUT ? this.extend(renewed, CUT) : renewed;
  }

  /** A return address of 0 ends a stack, unless it was only a guess where that address is. */
  ended(path: Path): Path {
    return path.address > 0 && path.code.guessed ? this.extend(path, CUT) : path;
  }

  /**
   * Goes on from the path that `follow` has just given.
   * @param registers x86-64's, by DWARF number, with the program counter at 16; NaN where not known
   * @param copy of the stack, from the stack pointer up
   */
  unwind(inner: Path, registers: ArrayLike<number>, copy: Buffer): Path {
    const { unwinder } = this;
    unwinder.start(registers, copy);
    if (!(unwinder.registers[Register.pc]! > 0)) return inner;
    for (let path = this.extend(inner, unwinder.registers[Register.pc]!); ; ) {
      const { step, guessed } = path.code;
      if (!step || step.outermost) return path;
      if (!unwinder.step(step))
        return unwinder.registers[Register.pc] === 0 ? this.ended(path) : this.extend(path, CUT);
      if (path.depth >= STACK_DEPTH_LIMIT) return this.extend(path, CUT);
      const caller = this.extend(path, unwinder.registers[Register.pc]!);
      // A guess that leads to no code was wrong.
      if (guessed && !caller.mapped) return this.extend(path, CUT);
      path = caller;
    }
  }
}
