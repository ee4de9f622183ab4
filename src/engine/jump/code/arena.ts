/** Lays out one object's arena for the address that it got, and the patches that lead into it. */

import { Assembler, imm, Label } from "../../../arch/x86/assembler.ts";
import { Decoder } from "../../../arch/x86/decoder.ts";
import { emitMoved, GROWTH_LIMIT } from "../../../arch/x86/moving.ts";
import { JUMP_SIZE, Opcode, SHORT_JUMP_SIZE } from "../../../arch/x86/opcodes.ts";
import { RED_ZONE } from "../../../arch/x86/thread-state.ts";
import type { Window } from "../../../arch/x86/windows.ts";
import type { Hook } from "../../../compile/program.ts";
import type { Address } from "../../../model/address.ts";
import { alignUp, PAGE_SIZE } from "../../../model/address.ts";
import { ARENA_HEADER_SIZE, ORIGIN_SIZE } from "../layout.ts";
import { type Change, JOURNAL_ENTRY_SIZE } from "../process/journal.ts";
import type { Subject } from "../subject.ts";
import type { Runtime, WatchName } from "./runtime.ts";

const STUB_SIZE = 32;

/** Where a thread that was about to run a moved instruction goes instead. */
export interface Detour {
  /** Its hooks come first. */
  readonly arrival: Address;
  readonly instruction: Address;
}

export interface Range {
  readonly start: Address;
  readonly end: Address;
}

export interface ArenaImage {
  /** All but the journal, with the header blank. */
  readonly code: Buffer;
  /** As an offset. */
  readonly origins: number;
  readonly changes: readonly Change[];
  /** Every window, with the bytes that the process must have there as both old and new. */
  readonly originals: readonly Change[];
  /** By the address that the instruction had in the process. */
  readonly detours: ReadonlyMap<Address, Detour>;
  readonly runtime: Range;
  readonly trampolines: readonly Range[];
}

const runtimeFor = (subject: Subject, runtime: Runtime): Buffer =>
  subject.hooks.length > 0 ? runtime.code : runtime.code.subarray(0, runtime.servicesSize);

/** An upper bound, since the address must be known before the code. Untouched pages cost nothing. */
export function arenaSize(subject: Subject, runtime: Runtime): number {
  let size = runtimeFor(subject, runtime).length;
  for (const { parameters } of subject.hooks) size += 8 + 8 * parameters.length + STUB_SIZE + JOURNAL_ENTRY_SIZE;
  for (const { before, after } of subject.stubs.values()) size += (before.length + after.length) * STUB_SIZE;
  for (const { steps } of subject.windows)
    size += (steps.length + 1) * (GROWTH_LIMIT + ORIGIN_SIZE) + 2 * JOURNAL_ENTRY_SIZE;
  return alignUp(size, PAGE_SIZE);
}

/** A window is patched after those whose jumps lead into it, and after the one that makes room for its island. */
function phasesOf(windows: readonly Window[]): Map<Window, number> {
  const dependent = windows.filter(({ sources, island }) => sources.length > 0 || island !== undefined);
  const owners = new Map<Address, Window>();
  if (dependent.length > 0)
    for (const each of windows) for (let at = each.start; at < each.end; at++) owners.set(at, each);
  const phases = new Map<Window, number>();
  const phaseOf = (window: Window): number => {
    if (!phases.has(window)) {
      phases.set(window, 0);
      const needed = [...window.sources, ...(window.island === undefined ? [] : [window.island])];
      const earlier = needed.map((address) => owners.get(address)!).filter((each) => each !== window);
      phases.set(window, Math.max(0, ...earlier.map((each) => phaseOf(each) + 2)));
    }
    return phases.get(window)!;
  };
  dependent.forEach(phaseOf);
  return phases;
}

class ArenaWriter {
  readonly code: Assembler;
  readonly detours = new Map<Address, Detour>();
  private readonly rows = new Map<Hook, number>();
  private readonly labels = new Map<Address, Label>();

  constructor(
    private readonly subject: Subject,
    private readonly runtime: Runtime,
    private readonly bias: number,
    start: Address,
  ) {
    const code = new Assembler(start);
    this.code = code;
    code.bytes(runtimeFor(subject, runtime));
    for (const hook of subject.hooks) {
      this.rows.set(hook, code.here - start);
      code.integer(hook.address, 8);
      for (const word of hook.parameters) code.integer(word, 8);
    }
    for (const { steps } of subject.windows) for (const { address } of steps) this.labels.set(address, new Label());
  }

  private readonly resolve = (target: Address): Label | number => this.labels.get(target) ?? target + this.bias;

  private stub(handler: WatchName | number, row = 0): void {
    const { code } = this;
    code.moveStack(-RED_ZONE);
    code.push(imm(row));
    code.call(code.origin + this.runtime.entry(handler));
    code.moveStack(RED_ZONE + 8);
  }

  trampoline({ start, end, steps }: Window): Range {
    const { code, subject, bias } = this;
    const decoder = new Decoder(subject.binary.bytesAt(start, end - start)!, start);
    code.align(16);
    const first = code.here;
    for (const { address, gap } of steps) {
      const stubs = subject.stubs.get(address);
      const arrival = code.bind(this.labels.get(address)).address!;
      if (gap) continue;
      for (const hook of stubs?.hooks ?? []) this.stub(hook.routine, this.rows.get(hook));
      for (const watch of stubs?.before ?? []) this.stub(watch);
      this.detours.set(address + bias, { arrival, instruction: code.here });
      decoder.decode(address);
      emitMoved(code, decoder, bias, this.resolve);
      for (const watch of stubs?.after ?? []) this.stub(watch);
    }
    code.jump(this.resolve(end));
    return { start: first, end: code.here };
  }

  change(address: Address, phase: number, bytes: Buffer): Change {
    return {
      address: address + this.bias,
      phase,
      old: this.subject.binary.bytesAt(address, bytes.length)!,
      new: bytes,
    };
  }

  jump(from: Address, to: Address, phase: number): Change {
    const bytes = Buffer.allocUnsafe(JUMP_SIZE).fill(Opcode.jump);
    bytes.writeInt32LE(to - (from + this.bias + JUMP_SIZE), 1);
    return this.change(from, phase, bytes);
  }
}

export function buildArena(subject: Subject, runtime: Runtime, bias: number, start: Address): ArenaImage {
  const writer = new ArenaWriter(subject, runtime, bias, start);
  const trampolines = subject.windows.map((window) => writer.trampoline(window));
  const phases = phasesOf(subject.windows);
  const changes = subject.windows.flatMap((window, index) => {
    const [phase, to] = [phases.get(window) ?? 0, trampolines[index]!.start];
    if (window.island === undefined) return writer.jump(window.start, to, phase);
    const short = Buffer.from([Opcode.shortJump, window.island - window.start - SHORT_JUMP_SIZE]);
    return [writer.jump(window.island, to, phase - 1), writer.change(window.start, phase, short)];
  });
  const originals = subject.windows.map(({ start, end }) =>
    writer.change(start, 0, subject.binary.bytesAt(start, end - start)!),
  );
  const { code } = writer;
  const origins = code.here - start;
  for (const [address, { instruction }] of writer.detours) {
    code.integer(instruction - start, 4);
    code.integer(address, 8);
  }
  const shared = { start: start + ARENA_HEADER_SIZE, end: start + runtimeFor(subject, runtime).length };
  return { code: code.code, runtime: shared, origins, changes, originals, detours: writer.detours, trampolines };
}
