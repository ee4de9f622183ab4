/**
 * Gives the call stack a number, and sends the stack behind each new number to sonde.
 *
 * The probe unwinds with a table of rules by program counter, which starts empty. Where a rule is missing, it
 * sends the registers and a copy of the stack; sonde unwinds that and adds the rules that it used.
 */
import { X86 } from "../../arch/registers.ts";
import { type Expr, register, select } from "../../model/expression.ts";
import { PAYLOAD_LIMIT } from "../../model/payload.ts";
import type { Hit } from "../hit.ts";
import type { Code, Variable } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import { add, and, at, below, eq, gtu, leu, ltu, ne, or, shared, shl, shr, sub, word } from "../ir/words.ts";
import { Control, type Layout, MEGABYTE, SlotEntry, type SlotRegion } from "../memory/layout.ts";
import { ringOf, send } from "../memory/ring.ts";
import { withScratch } from "../memory/scratch.ts";
import { claim, find, keyOf, slotsOf } from "../memory/slots.ts";
import { Digest } from "../values/digest.ts";
import { wordOffset } from "../values/payload.ts";
import { LINK_RANGE } from "../values/pointers.ts";
import { stampIndex, stampsOf } from "./loads.ts";
import { copyPayload } from "./record.ts";
import { StackWindow, WINDOW_LIMIT } from "./stack-window.ts";

/**
 * After `frames` come `kernel` bytes of kernel addresses, then user addresses. Unless `copied` is 0, it is where
 * those end, and the registers and the stack of the next frame follow. An odd `number` is used by one hit only.
 */
export const StackRecord = {
  number: wordOffset(0),
  kernel: wordOffset(1),
  copied: wordOffset(2),
  frames: wordOffset(3),
} as const;

/** By DWARF number, the last being the program counter. */
export const STACK_REGISTERS = 17;

/** One more than is shown, which tells that a stack goes on. */
const USER_FRAME_LIMIT = 513;
const KERNEL_FRAME_LIMIT = 127;

/** How to get from a frame to its caller's, whose return address is just below the canonical frame address. */
export const Rule = {
  base: SlotEntry.size,
  savedBp: SlotEntry.size + 2,
  offset: SlotEntry.size + 4,
  size: SlotEntry.size + 8,
} as const;
export const RuleBase = { unknown: 0, sp: 1, bp: 2, outermost: 3, signal: 4 } as const;

/** A known stack belongs to no process, so that word of its entry holds its number. */
const KNOWN_NUMBER = SlotEntry.pid;

/** A power of two above where the addresses can end. */
const ADDRESSES_LIMIT = 8192;
const REGISTERS_AT = PAYLOAD_LIMIT;
const WINDOW_AT = PAYLOAD_LIMIT - WINDOW_LIMIT;
const COPY_LIMIT = PAYLOAD_LIMIT - StackRecord.frames - 8 * (KERNEL_FRAME_LIMIT + USER_FRAME_LIMIT + STACK_REGISTERS);
/** A copy starts at the probe's frame, whose registers are all known, unless the rules have led further than this. */
const NEARBY = 4096;

const PID_BITS = 22;

/** The address is a caller's return address less one, so that it is inside the call. */
export function ruleKey(pid: Expr, address: Expr, stamp: Expr): Expr {
  return keyOf(add(pid, shl(stamp, PID_BITS)), shl(address, 3));
}

function rulesOf(layout: Layout): SlotRegion {
  return slotsOf(layout, "rules", Rule.size, 3 * MEGABYTE, false);
}

interface Unwinding {
  readonly code: Code;
  readonly room: Expr;
  readonly end: Variable;
  readonly pid: Expr;
  readonly digest: Digest;
  /** Those of the last frame that was appended. */
  readonly sp: Variable;
  readonly bp: Variable;
}

function savedAt(register: number): number {
  return REGISTERS_AT + 8 * register;
}

function append({ code, room, end }: Unwinding, value: Expr): void {
  code.store(add(room, below(end, LINK_RANGE)), 0, value);
  code.set(end, add(end, 8));
}

/** An engine that runs in the process holds it while a library comes or goes, and needs no stamps. */
function stampAt({ pid }: Unwinding, layout: Layout, address: Expr): Expr {
  return layout.traits.inProcess ? word(0) : at(shared(stampsOf(layout).offset, stampIndex(pid, address), 8));
}

function unwind(unwinding: Unwinding, layout: Layout, stuck: Label): void {
  const { code, room, pid, sp, bp } = unwinding;
  const rules = rulesOf(layout);
  code.set(sp, at(room, savedAt(X86.sp)));
  code.set(bp, at(room, savedAt(X86.bp)));
  const inside = code.mutable(at(room, savedAt(X86.ip)));
  const window = new StackWindow(code, add(room, WINDOW_AT), sp, layout.traits.inProcess === true);
  append(unwinding, inside);
  code.count(USER_FRAME_LIMIT, 1, (depth, done) => {
    const key = code.let(ruleKey(pid, inside, stampAt(unwinding, layout, inside)));
    unwinding.digest.add(key);
    code.jumpIf(eq(depth, USER_FRAME_LIMIT - 1), done);
    const rule = find(code, rules, key, stuck);
    const base = code.let(at(rule, Rule.base, 1));
    const frame = code.mutable(add(sp, at(rule, Rule.offset, 4)));
    code.when(ne(base, RuleBase.sp), () => {
      code.jumpIf(eq(base, RuleBase.unknown), stuck);
      code.jumpIf(eq(base, RuleBase.outermost), done);
      code.when(eq(base, RuleBase.bp), () => code.set(frame, add(bp, at(rule, Rule.offset, 4))));
    });
    code.jumpIf(leu(frame, sp), stuck);
    const savedBp = code.let(at(rule, Rule.savedBp, 2));
    const lowest = code.let(sub(frame, select(savedBp, savedBp, word(8))));
    window.cover(lowest, frame, stuck);
    const caller = code.let(window.word(sub(frame, 8)));
    code.jumpIf(eq(caller, 0), done);
    code.when(savedBp, () => code.set(bp, window.word(lowest)));
    append(unwinding, caller);
    code.set(inside, sub(caller, 1));
    code.set(sp, frame);
    code.when(eq(base, RuleBase.signal), () => {
      code.set(inside, caller);
      code.set(sp, window.word(sub(frame, 16)));
    });
  });
}

function copyStack({ code, room, end, sp, bp }: Unwinding): void {
  code.set(end, sub(end, 8));
  code.attempt(
    (far) => {
      code.jumpIf(gtu(sub(sp, at(room, savedAt(X86.sp))), NEARBY), far);
      code.set(end, add(at(room, StackRecord.kernel), StackRecord.frames));
    },
    () => {
      code.store(room, savedAt(X86.sp), sp);
      code.store(room, savedAt(X86.bp), bp);
      code.store(room, savedAt(X86.ip), at(add(room, below(end, LINK_RANGE))));
    },
  );
  const to = code.let(add(room, below(end, ADDRESSES_LIMIT)));
  code.call("readOwn", to, 8 * STACK_REGISTERS, add(room, REGISTERS_AT));
  const copied = code.call("readUserPrefix", add(to, 8 * STACK_REGISTERS), COPY_LIMIT, at(to, 8 * X86.sp));
  code.store(room, StackRecord.copied, end);
  code.set(end, add(add(end, and(copied, -8)), 8 * STACK_REGISTERS));
}

export function stackNumber(hit: Hit, lost: Label): Expr {
  const { code, layout } = hit;
  const ring = ringOf(layout, true);
  const known = slotsOf(layout, "stacks", SlotEntry.size, 4 * MEGABYTE, false);
  const message = hit.declare({ kind: "stack", size: StackRecord.frames });
  const number = code.mutable(0);
  withScratch(code, layout, REGISTERS_AT + 8 * STACK_REGISTERS, lost, (room, failed) => {
    const kernel = hit.inKernel
      ? code.call("kernelStack", add(room, StackRecord.frames), 8 * KERNEL_FRAME_LIMIT)
      : word(0);
    const digest = new Digest(code, 1);
    const unwinding = {
      code,
      room,
      end: code.mutable(add(kernel, StackRecord.frames)),
      pid: code.let(shr(code.call("thread"), 32)),
      digest,
      sp: code.mutable(0),
      bp: code.mutable(0),
    };
    code.store(room, StackRecord.kernel, kernel);
    code.store(room, StackRecord.copied, 0);
    const key = code.mutable(0);
    code.block((done) => {
      code.attempt(
        (stuck) => {
          code.block((noUserCode) => {
            if (hit.inKernel) code.jumpIf(code.call("userRegisters", add(room, REGISTERS_AT)), noUserCode);
            for (let index = 0; index < STACK_REGISTERS && !hit.inKernel; index++) {
              code.store(room, savedAt(index), index === X86.ip ? hit.counter : register(index));
            }
            unwind(unwinding, layout, stuck);
          });
          digest.add(or(shl(unwinding.pid, 32), hit.index));
          // Another library may come to lie at the same addresses.
          digest.add(at(shared(Control.unloads)));
          if (hit.inKernel) digest.addBytes(add(room, StackRecord.frames), at(room, StackRecord.kernel));
          code.block((unseen) => {
            code.set(number, at(find(code, known, code.let(digest.words[0]), unseen), KNOWN_NUMBER));
            code.jumpIf(number, done);
          });
          code.when(ltu(at(shared(known.used)), known.slots / 2), () => code.set(key, digest.words[0]));
        },
        () => copyStack(unwinding),
      );
      code.set(number, add(shl(code.fetchAdd(shared(Control.stacks), 1), 1), select(key, word(2), word(1))));
      code.store(room, StackRecord.number, number);
      const write = (payload: Expr): void => copyPayload(code, payload, room, unwinding.end);
      send(code, ring, { site: hit.index, message, size: unwinding.end, write }, failed);
      code.jumpIf(eq(key, 0), done);
      code.store(claim(code, known, code.let(key), done).entry, KNOWN_NUMBER, number);
    });
  });
  return code.let(number);
}
