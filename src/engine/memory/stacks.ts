/** Turns the stacks that probes send into frames, and teaches the probes the rules that unwinding them took. */

import { Register, simpleRule } from "../../binary/frames/unwind.ts";
import { stampIndex } from "../../compile/actions/loads.ts";
import { Rule, RuleBase, ruleKey, STACK_REGISTERS, StackRecord } from "../../compile/actions/stack.ts";
import { Control, PROBE_LIMIT, SlotKey, type SlotRegion } from "../../compile/memory/layout.ts";
import { type Address, addressFromHalves } from "../../model/address.ts";
import { constant } from "../../model/expression.ts";
import type { Site } from "../../model/plan.ts";
import type { Fork, Mapping, SideRecord } from "../../model/records.ts";
import type { Path, Stacks } from "../../target/stacks.ts";
import type { SharedMemory } from "./shared.ts";

/** A stack that is used once is remembered until twice this many more have come. A handler's table can hold it. */
const PASSING = 200_000;

const STEPPED: readonly number[] = [Register.sp, Register.fp, Register.pc];

export class StackReader {
  private readonly known = new Map<number, Path>();
  /** The process of each known stack. */
  private readonly owners = new Map<number, number>();
  private numbering = true;
  private passing = [new Map<number, Path>(), new Map<number, Path>()] as const;
  /** By process: the addresses that have a rule, each with its stamp at that time. */
  private readonly taught = new Map<number, Map<Address, number>>();
  private rulesUsed = 0;

  constructor(
    private readonly memory: SharedMemory,
    private readonly rules: SlotRegion,
    private readonly numbers: SlotRegion,
    private readonly stamps: number | undefined,
    readonly stacks: Stacks,
  ) {}

  note(record: SideRecord): void {
    if (record.type !== "mapping" && record.type !== "fork") return;
    const before = this.stacks.mappingsOf(record.pid);
    this.stacks.note(record);
    const replaced = (address: Address): boolean =>
      record.type === "fork" || (address >= record.start && address < record.end);
    if (![...(this.taught.get(record.pid)?.keys() ?? [])].some(replaced)) return;
    this.forgetRules();
    const other = ({ start, end, name }: Mapping): boolean =>
      record.type === "mapping" && start < record.end && end > record.start && name !== record.name;
    if (record.type === "fork" || before.some(other)) this.forgetNumbers(record);
  }

  /** The same addresses now mean other code, and hits that are on their way still have the old numbers. */
  private forgetNumbers(record: Mapping | Fork): void {
    const { pid } = record;
    const { memory, numbers, known } = this;
    for (const [number, owner] of this.owners)
      if (owner === pid) known.set(number, this.stacks.again(pid, known.get(number)!));
    // Counts at the probe cannot be put right. So if the probes had no sign of the change, each hit sends its stack.
    if (record.type === "mapping" && memory.count(Control.unloads) + this.stampAt(pid, record.start) === 0)
      this.numbering = false;
    memory.longs[numbers.used / 8] = this.numbering ? 0n : BigInt(numbers.slots);
    this.empty(numbers);
  }

  pathOf(number: number): Path | undefined {
    return this.known.get(number) ?? this.passing[0].get(number) ?? this.passing[1].get(number);
  }

  define(pid: number, site: Site, payload: number, size: number): void {
    const { memory, stacks } = this;
    const stated = memory.count(payload + StackRecord.copied);
    const copied = stated >= StackRecord.frames && stated + 8 * STACK_REGISTERS <= size ? stated : undefined;
    const inner = this.addresses(payload + StackRecord.frames, payload + (copied ?? size));
    const number = memory.count(payload + StackRecord.number);
    let path = stacks.follow(pid, inner, site);
    if (copied !== undefined) {
      const copy = payload + copied + 8 * STACK_REGISTERS;
      // The probe's own steps keep track of only three registers.
      const stepped = 8 * inner.length > memory.count(payload + StackRecord.kernel);
      const registers = this.addresses(payload + copied, copy).map((word, number) =>
        stepped && !STEPPED.includes(number) ? NaN : word,
      );
      path = stacks.unwind(path, registers, memory.bytes.subarray(copy, payload + size));
      for (let frame = path; frame.callee; frame = frame.callee) if (frame.address > 0) this.teach(pid, frame, number);
    } else path = stacks.ended(path);
    if (this.passing[0].size >= PASSING) this.passing = [new Map(), this.passing[0]];
    const lasting = number % 2 === 0 && this.known.size < 2 * PASSING;
    (lasting ? this.known : this.passing[0]).set(number, path);
    if (lasting) this.owners.set(number, pid);
  }

  private addresses(from: number, to: number): Address[] {
    const { words } = this.memory;
    const found: Address[] = [];
    for (let at = from >>> 2; at < to >>> 2; at += 2) found.push(addressFromHalves(words[at]!, words[at + 1]!));
    return found;
  }

  private empty({ offset, slots, stride }: SlotRegion): void {
    this.memory.longs.fill(0n, offset / 8, (offset + slots * stride) / 8);
  }

  private forgetRules(): void {
    this.empty(this.rules);
    this.taught.clear();
    this.rulesUsed = 0;
  }

  private stampAt(pid: number, address: Address): number {
    if (this.stamps === undefined) return 0;
    const index = stampIndex(constant(pid), constant(address));
    return index.op === "const" ? this.memory.count(this.stamps + 8 * Number(index.value)) : 0;
  }

  private teach(pid: number, { inside: address, code }: Path, number: number): void {
    const stamp = this.stampAt(pid, address);
    // Other code may have come since the stack was taken.
    if (2 * stamp > number) return;
    if (this.rulesUsed > this.rules.slots / 2) this.forgetRules();
    const taught = this.taught.get(pid) ?? new Map<Address, number>();
    if (taught.get(address) === stamp) return;
    this.taught.set(pid, taught.set(address, stamp));
    this.rulesUsed++;
    const rule = simpleRule(code.step);
    const key = ruleKey(constant(pid), constant(address), constant(stamp));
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
