/** Turns the stacks that probes send into frames, and teaches the probes the rules that unwinding them took. */
import { Rule, RuleBase, ruleKey, STACK_REGISTERS, StackRecord } from "../../compile/actions/stack.ts";
import { PROBE_LIMIT, SlotKey, type SlotRegion } from "../../compile/memory/layout.ts";
import { type Address, addressFromHalves } from "../../model/address.ts";
import { constant } from "../../model/expression.ts";
import type { SideRecord, Stack } from "../../model/records.ts";
import type { SharedMemory } from "./shared.ts";

/** The canonical frame address is a register plus `offset`, and the caller's rbp is `savedBp` bytes below it, if not 0. */
export type SimpleRule =
  { readonly base: "sp" | "bp"; readonly offset: number; readonly savedBp: number } | "outermost";

export interface Unwinder {
  /** Answers true if code that was mapped is replaced. */
  note(record: SideRecord): boolean;
  /** The program counter, then return addresses. */
  unwind(pid: number, registers: readonly Address[], stack: Buffer): readonly Address[];
  ruleAt(pid: number, address: Address): SimpleRule | undefined;
  name(pid: number, kernel: readonly Address[], user: readonly Address[]): Stack;
}

export interface NamedStack {
  readonly frames: Stack;
  /** The same for stacks that show the same. */
  readonly text: string;
}

/** A stack that is used once is remembered until twice this many more have come. A handler's table can hold it. */
const PASSING = 200_000;

export class StackReader {
  private readonly known = new Map<number, NamedStack>();
  private passing = [new Map<number, NamedStack>(), new Map<number, NamedStack>()] as const;
  private readonly byFrames = new WeakMap<Stack, NamedStack>();
  private readonly taught = new Map<number, Set<Address>>();
  private rulesUsed = 0;

  constructor(
    private readonly memory: SharedMemory,
    private readonly rules: SlotRegion,
    private readonly unwinder: Unwinder,
  ) {}

  note(record: SideRecord): void {
    const replaced = this.unwinder.note(record) || record.type === "fork";
    if (replaced && record.pid !== undefined && this.taught.has(record.pid)) this.forgetRules();
  }

  named(number: number): NamedStack | undefined {
    return this.known.get(number) ?? this.passing[0].get(number) ?? this.passing[1].get(number);
  }

  define(pid: number, payload: number, size: number): void {
    const { memory } = this;
    const end = payload + size;
    const middle = Math.min(end, payload + StackRecord.frames + (memory.count(payload + StackRecord.kernel) & 0xff8));
    const copy = middle + 8 * STACK_REGISTERS;
    const copied = memory.count(payload + StackRecord.copied) !== 0 && copy <= end;
    const user = copied
      ? this.unwinder.unwind(pid, this.addresses(middle, copy), memory.bytes.subarray(copy, end))
      : this.addresses(middle, end);
    if (copied) user.forEach((address, depth) => void this.teach(pid, depth === 0 ? address : address - 1));
    const stack = this.intern(this.unwinder.name(pid, this.addresses(payload + StackRecord.frames, middle), user));
    const number = memory.count(payload + StackRecord.number);
    if (this.passing[0].size >= PASSING) this.passing = [new Map(), this.passing[0]];
    (number % 2 === 0 && this.known.size < 2 * PASSING ? this.known : this.passing[0]).set(number, stack);
  }

  private addresses(from: number, to: number): Address[] {
    const { words } = this.memory;
    const found: Address[] = [];
    for (let at = from >>> 2; at < to >>> 2; at += 2) found.push(addressFromHalves(words[at]!, words[at + 1]!));
    return found;
  }

  private intern(frames: Stack): NamedStack {
    let stack = this.byFrames.get(frames);
    if (stack) return stack;
    const text = frames
      .map((frame) => (frame.function === undefined ? frame.address : `${frame.function} ${frame.file} ${frame.line}`))
      .join("\n");
    stack = { frames, text };
    this.byFrames.set(frames, stack);
    return stack;
  }

  private forgetRules(): void {
    const { offset, slots, stride } = this.rules;
    this.memory.longs.fill(0n, offset / 8, (offset + slots * stride) / 8);
    this.taught.clear();
    this.rulesUsed = 0;
  }

  private teach(pid: number, address: Address): void {
    if (this.rulesUsed > this.rules.slots / 2) this.forgetRules();
    const taught = this.taught.get(pid) ?? new Set();
    if (taught.has(address)) return;
    this.taught.set(pid, taught.add(address));
    this.rulesUsed++;
    const rule = this.unwinder.ruleAt(pid, address);
    const key = ruleKey(constant(pid), constant(address));
    if (rule === undefined || key.op !== "const") return;
    const { longs, bytes } = this.memory;
    const { offset, slots, stride } = this.rules;
    const home = Number(BigInt.asUintN(64, key.value) >> BigInt(64 - Math.log2(slots)));
    for (let step = 0; step < PROBE_LIMIT; step++) {
      const entry = offset + ((home + step) % slots) * stride;
      if (longs[entry / 8] !== BigInt(SlotKey.neverUsed)) continue;
      bytes.writeUInt8(RuleBase[rule === "outermost" ? rule : rule.base], entry + Rule.base);
      if (rule !== "outermost") {
        bytes.writeUInt16LE(rule.savedBp, entry + Rule.savedBp);
        bytes.writeUInt32LE(rule.offset, entry + Rule.offset);
      }
      Atomics.store(longs, entry / 8, key.value);
      return;
    }
  }
}
