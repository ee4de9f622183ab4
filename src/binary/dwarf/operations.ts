/** Parses a DWARF expression into operations (DWARF 5, sections 2.5, 2.6 and 7.7.1). */
import type { Cursor } from "../cursor.ts";
import type { Die, Operation, PlainOperator } from "./types.ts";
import type { DwarfUnit } from "./unit.ts";

const PLAIN: Readonly<Record<number, PlainOperator>> = {
  ...{ 0x12: "dup", 0x13: "drop", 0x14: "over", 0x16: "swap", 0x17: "rot", 0x19: "abs", 0x1a: "and", 0x1b: "div" },
  ...{ 0x1c: "minus", 0x1d: "mod", 0x1e: "mul", 0x1f: "neg", 0x20: "not", 0x21: "or", 0x22: "plus", 0x24: "shl" },
  ...{ 0x25: "shr", 0x26: "shra", 0x27: "xor", 0x29: "eq", 0x2a: "ge", 0x2b: "gt", 0x2c: "le", 0x2d: "lt", 0x2e: "ne" },
  ...{ 0x96: "nop", 0x97: "push_object_address", 0x9b: "form_tls_address", 0x9c: "call_frame_cfa" },
  ...{ 0x9f: "stack_value", 0xe0: "form_tls_address", 0xf0: "uninit" },
};

/** Each of these starts a run of 32 codes. */
const [LIT0, REG0, BREG0] = [0x30, 0x50, 0x70];

/** GNU's codes from before DWARF 5, and the standard's for the same. */
const GNU: Readonly<Record<number, number>> = {
  ...{ 0xf2: 0xa0, 0xf3: 0xa3, 0xf4: 0xa4, 0xf5: 0xa5, 0xf6: 0xa6, 0xf7: 0xa8, 0xf9: 0xa9, 0xfb: 0xa1, 0xfc: 0xa2 },
};

const constant = (value: number | bigint): Operation => ({ op: "const", value: BigInt(value) });

/** At first a branch's target is a position. */
const branch = (op: "skip" | "bra", cursor: Cursor): Operation => ({ op, target: cursor.signed(2) + cursor.position });

const SIMPLE: Readonly<Record<number, (cursor: Cursor) => Operation>> = {
  0x03: (cursor) => ({ op: "addr", address: cursor.address() }),
  0x06: () => ({ op: "deref", size: 8 }),
  0x08: (cursor) => constant(cursor.u8()),
  0x09: (cursor) => constant(cursor.signed(1)),
  0x0a: (cursor) => constant(cursor.u16()),
  0x0b: (cursor) => constant(cursor.signed(2)),
  0x0c: (cursor) => constant(cursor.u32()),
  0x0d: (cursor) => constant(cursor.s32()),
  0x0e: (cursor) => constant(cursor.big()),
  0x0f: (cursor) => constant(BigInt.asIntN(64, cursor.big())),
  0x10: (cursor) => constant(cursor.bigLeb(false)),
  0x11: (cursor) => constant(cursor.bigLeb(true)),
  0x15: (cursor) => ({ op: "pick", index: cursor.u8() }),
  0x23: (cursor) => ({ op: "plus_uconst", value: cursor.bigLeb(false) }),
  0x28: (cursor) => branch("bra", cursor),
  0x2f: (cursor) => branch("skip", cursor),
  0x90: (cursor) => ({ op: "reg", register: cursor.uleb() }),
  0x91: (cursor) => ({ op: "fbreg", value: cursor.bigLeb(true) }),
  0x92: (cursor) => ({ op: "breg", register: cursor.uleb(), value: cursor.bigLeb(true) }),
  0x93: (cursor) => ({ op: "piece", bits: 8 * cursor.uleb(), bitOffset: 0 }),
  0x94: (cursor) => ({ op: "deref", size: cursor.u8() }),
  0x9d: (cursor) => ({ op: "piece", bits: cursor.uleb(), bitOffset: cursor.uleb() }),
  0x9e: (cursor) => ({ op: "implicit_value", bytes: cursor.take(cursor.uleb()) }),
};

const local = (unit: DwarfUnit, offset: number): Die => unit.entryAt(unit.offset + offset);
const typed = (unit: DwarfUnit, offset: number): { type?: Die } => (offset === 0 ? {} : { type: local(unit, offset) });

/** In a package, such a reference counts from the unit's own part of the section. */
function global(cursor: Cursor, unit: DwarfUnit): Die {
  return unit.section.entryAt(unit.startOf("info") + cursor.unsigned(unit.version === 2 ? 8 : unit.offsetSize));
}

const OF_A_UNIT: Readonly<Record<number, (cursor: Cursor, unit: DwarfUnit) => Operation>> = {
  0x98: (cursor, unit) => ({ op: "call", die: local(unit, cursor.u16()) }),
  0x99: (cursor, unit) => ({ op: "call", die: local(unit, cursor.u32()) }),
  0x9a: (cursor, unit) => ({ op: "call", die: global(cursor, unit) }),
  0xa0: (cursor, unit) => ({ op: "implicit_pointer", die: global(cursor, unit), offset: cursor.sleb() }),
  0xa1: (cursor, unit) => ({ op: "addr", address: unit.addressAt(cursor.uleb()) }),
  0xa2: (cursor, unit) => constant(unit.addressAt(cursor.uleb())),
  0xa4: (cursor, unit) => ({ op: "const_type", type: local(unit, cursor.uleb()), bytes: cursor.take(cursor.u8()) }),
  0xa5: (cursor, unit) => ({ op: "regval_type", register: cursor.uleb(), type: local(unit, cursor.uleb()) }),
  0xa6: (cursor, unit) => ({ op: "deref", size: cursor.u8(), ...typed(unit, cursor.uleb()) }),
  0xa8: (cursor, unit) => ({ op: "convert", ...typed(unit, cursor.uleb()) }),
  0xa9: (cursor, unit) => ({ op: "reinterpret", ...typed(unit, cursor.uleb()) }),
  0xfa: (cursor, unit) => ({ op: "parameter_ref", die: local(unit, cursor.u32()) }),
  0xfd: (cursor, unit) => ({ op: "variable_value", die: global(cursor, unit) }),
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
