/** Parses a DWARF expression into operations (DWARF 5, sections 2.5, 2.6 and 7.7.1). */
import type { Cursor } from "../cursor.ts";
import type { Die, Operation, PlainOperator } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

const PLAIN: Readonly<Record<number, PlainOperator>> = {
  ...{ 18: "dup", 19: "drop", 20: "over", 22: "swap", 23: "rot", 25: "abs", 26: "and", 27: "div" },
  ...{ 28: "minus", 29: "mod", 30: "mul", 31: "neg", 32: "not", 33: "or", 34: "plus", 36: "shl" },
  ...{ 37: "shr", 38: "shra", 39: "xor", 41: "eq", 42: "ge", 43: "gt", 44: "le", 45: "lt", 46: "ne" },
  ...{ 150: "nop", 151: "push_object_address", 155: "form_tls_address", 156: "call_frame_cfa" },
  ...{ 159: "stack_value", 224: "form_tls_address", 240: "uninit" },
};

/** Each of these starts a run of 32 codes. */
const [LIT0, REG0, BREG0] = [0x30, 0x50, 0x70];

/** GNU's codes from before DWARF 5, and the standard's for the same. */
const GNU: Readonly<Record<number, number>> = {
  ...{ 242: 0xa0, 243: 0xa3, 244: 0xa4, 245: 0xa5, 246: 0xa6, 247: 0xa8, 249: 0xa9, 251: 0xa1, 252: 0xa2 },
};

const constant = (value: number | bigint): Operation => ({ op: "const", value: BigInt(value) });

/** At first a branch's target is a position. */
const branch = (op: "skip" | "bra", cursor: Cursor): Operation => ({ op, target: cursor.signed(2) + cursor.position });

const SIMPLE: Readonly<Record<number, (cursor: Cursor) => Operation>> = {
  3: (cursor) => ({ op: "addr", address: cursor.address() }),
  6: () => ({ op: "deref", size: 8 }),
  8: (cursor) => constant(cursor.u8()),
  9: (cursor) => constant(cursor.signed(1)),
  10: (cursor) => constant(cursor.u16()),
  11: (cursor) => constant(cursor.signed(2)),
  12: (cursor) => constant(cursor.u32()),
  13: (cursor) => constant(cursor.s32()),
  14: (cursor) => constant(cursor.big()),
  15: (cursor) => constant(BigInt.asIntN(64, cursor.big())),
  16: (cursor) => constant(cursor.bigLeb(false)),
  17: (cursor) => constant(cursor.bigLeb(true)),
  21: (cursor) => ({ op: "pick", index: cursor.u8() }),
  35: (cursor) => ({ op: "plus_uconst", value: cursor.bigLeb(false) }),
  40: (cursor) => branch("bra", cursor),
  47: (cursor) => branch("skip", cursor),
  144: (cursor) => ({ op: "reg", register: cursor.uleb() }),
  145: (cursor) => ({ op: "fbreg", value: cursor.bigLeb(true) }),
  146: (cursor) => ({ op: "breg", register: cursor.uleb(), value: cursor.bigLeb(true) }),
  147: (cursor) => ({ op: "piece", bits: 8 * cursor.uleb(), bitOffset: 0 }),
  148: (cursor) => ({ op: "deref", size: cursor.u8() }),
  157: (cursor) => ({ op: "piece", bits: cursor.uleb(), bitOffset: cursor.uleb() }),
  158: (cursor) => ({ op: "implicit_value", bytes: cursor.take(cursor.uleb()) }),
};

const local = (unit: DwarfUnit, offset: number): Die => unit.entryAt(unit.offset + offset);
const typed = (unit: DwarfUnit, offset: number): { type?: Die } => (offset === 0 ? {} : { type: local(unit, offset) });

/** In a package, such a reference counts from the unit's own part of the section. */
function global(cursor: Cursor, unit: DwarfUnit): Die {
  return unit.section.entryAt(unit.startOf("info") + cursor.unsigned(unit.version === 2 ? 8 : unit.offsetSize));
}

const OF_A_UNIT: Readonly<Record<number, (cursor: Cursor, unit: DwarfUnit) => Operation>> = {
  152: (cursor, unit) => ({ op: "call", die: local(unit, cursor.u16()) }),
  153: (cursor, unit) => ({ op: "call", die: local(unit, cursor.u32()) }),
  154: (cursor, unit) => ({ op: "call", die: global(cursor, unit) }),
  160: (cursor, unit) => ({ op: "implicit_pointer", die: global(cursor, unit), offset: cursor.sleb() }),
  161: (cursor, unit) => ({ op: "addr", address: unit.addressAt(cursor.uleb()) }),
  162: (cursor, unit) => constant(unit.addressAt(cursor.uleb())),
  164: (cursor, unit) => ({ op: "const_type", type: local(unit, cursor.uleb()), bytes: cursor.take(cursor.u8()) }),
  165: (cursor, unit) => ({ op: "regval_type", register: cursor.uleb(), type: local(unit, cursor.uleb()) }),
  166: (cursor, unit) => ({ op: "deref", size: cursor.u8(), ...typed(unit, cursor.uleb()) }),
  168: (cursor, unit) => ({ op: "convert", ...typed(unit, cursor.uleb()) }),
  169: (cursor, unit) => ({ op: "reinterpret", ...typed(unit, cursor.uleb()) }),
  250: (cursor, unit) => ({ op: "parameter_ref", die: local(unit, cursor.u32()) }),
  253: (cursor, unit) => ({ op: "variable_value", die: global(cursor, unit) }),
};

const ENTRY_VALUE = 0xa3;
const NESTING_LIMIT = 4;

function readOperation(cursor: Cursor, unit: DwarfUnit | undefined, depth: number): Operation {
  const stored = cursor.u8();
  const code = GNU[stored] ?? stored;
  if (code >= LIT0 && code < REG0) return constant(code - LIT0);
  if (code >= REG0 && code < BREG0) return { op: "reg", register: code - REG0 };
  if (code >= BREG0 && code < BREG0 + 32) return { op: "breg", register: code - BREG0, value: cursor.bigLeb(true) };
  if (code === ENTRY_VALUE && depth < NESTING_LIMIT) {
    return { op: "entry_value", operations: parseOperations(cursor.part(cursor.uleb()), unit, depth + 1) };
  }
  const op = PLAIN[code];
  if (op) return { op };
  return SIMPLE[code]?.(cursor) ?? (unit && OF_A_UNIT[code]?.(cursor, unit)) ?? { op: "unknown", code: stored };
}

/** Reads to the cursor's end. Call-frame information has no unit. */
export function parseOperations(cursor: Cursor, unit?: DwarfUnit, depth = 0): Operation[] {
  const operations: Operation[] = [];
  const indexes = new Map<number, number>();
  while (!cursor.done) {
    indexes.set(cursor.position, operations.length);
    const operation = readOperation(cursor, unit, depth);
    if (operation.op === "unknown") return [operation];
    operations.push(operation);
  }
  indexes.set(cursor.position, operations.length);
  return operations.map((operation) => {
    if (operation.op !== "skip" && operation.op !== "bra") return operation;
    return { op: operation.op, target: indexes.get(operation.target) ?? cursor.fail("a branch into an operation") };
  });
}
