/** The entries of a DWARF expression's stack, and the operations on them (DWARF 5, section 2.5.1). */
import { At, Encoding } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { binary, constant, type Expr, extend, multiplyHigh, type Operator, select } from "../../../model/expression.ts";

/** Says why a value is absent. It never leaves the evaluator. */
export class Unknowable extends Error {}

export interface BaseType {
  readonly size: number;
  readonly kind: "generic" | "signed" | "unsigned" | "float";
}

/** An integer is kept extended by its sign, and a float as its bits. Only 16-byte types have `high`. */
export interface Entry {
  readonly type: BaseType;
  readonly low: Expr;
  readonly high?: Expr;
}

const GENERIC: BaseType = { size: 8, kind: "generic" };
const ZERO = constant(0);

export function baseType(die: Die | undefined): BaseType {
  if (!die) return GENERIC;
  const size = die.number(At.byte_size) ?? 8;
  if (size < 1 || size > 16) throw new Unknowable(`its formula uses numbers of ${size} bytes`);
  const encoding = die.number(At.encoding);
  if (encoding === Encoding.float) return { size, kind: "float" };
  return { size, kind: encoding === Encoding.signed || encoding === Encoding.signed_char ? "signed" : "unsigned" };
}

export function entry(type: BaseType, low: Expr, high?: Expr): Entry {
  if (type.size > 8) return { type, low, high: high ?? ZERO };
  return { type, low: extend(low, type.size * 8, type.kind === "signed") };
}

export function generic(word: Expr): Entry {
  return { type: GENERIC, low: word };
}

function refuseFloat(): never {
  throw new Unknowable("it is stored nowhere, and sonde cannot do the floating-point arithmetic of its formula");
}

function asDouble({ type, low }: Entry): Expr {
  if (type.kind !== "float" || (type.size !== 4 && type.size !== 8)) refuseFloat();
  return type.size === 4 ? binary("fwiden", low, 0) : low;
}

/** A double has bits enough that a 32-bit sum, product or quotient is still right when it is rounded twice. */
function fromDouble(type: BaseType, double: Expr): Entry {
  if (type.size > 8 || (type.kind === "float" && type.size < 4)) refuseFloat();
  if (type.kind !== "float") return entry(type, binary("ftruncate", double, 0));
  return entry(type, type.size === 4 ? binary("fnarrow", double, 0) : double);
}

function operateFloat(name: BinaryOperator, left: Entry, right: Entry): Entry {
  const [a, b] = [asDouble(left), asDouble(right)];
  if (name === "plus" || name === "minus")
    return fromDouble(left.type, binary("fadd", a, name === "plus" ? b : binary("xor", b, 1n << 63n)));
  if (name === "mul" || name === "div") return fromDouble(left.type, binary(name === "mul" ? "fmul" : "fdiv", a, b));
  const equal = binary("feq", a, b);
  if (name === "eq" || name === "ne") return generic(binary("xor", equal, Number(name === "ne")));
  const less = name === "lt" || name === "le" ? binary("flt", a, b) : binary("flt", b, a);
  if (name === "lt" || name === "gt") return generic(less);
  return name === "le" || name === "ge" ? generic(binary("or", less, equal)) : refuseFloat();
}

export function convert(value: Entry, type: BaseType): Entry {
  const from = value.type;
  if (from.kind === type.kind && from.size === type.size) return value;
  if (from.kind === "float") return fromDouble(type, asDouble(value));
  if (type.kind === "float") {
    // A 64-bit integer would be rounded twice on its way to a 32-bit float.
    if (from.size > type.size) refuseFloat();
    return fromDouble(type, binary(from.kind === "unsigned" ? "funsigned" : "fsigned", value.low, 0));
  }
  return entry(type, value.low, value.high ?? (from.kind === "signed" ? binary("sar", value.low, 63) : ZERO));
}

export function unary(operator: "abs" | "neg" | "not", value: Entry): Entry {
  const { type, low } = value;
  if (type.kind === "float") {
    if (type.size > 8 || operator === "not") refuseFloat();
    const sign = 1n << BigInt(type.size * 8 - 1);
    return entry(type, operator === "neg" ? binary("xor", low, sign) : binary("and", low, sign - 1n));
  }
  if (operator === "not") return operate("xor", value, entry(type, constant(-1), constant(-1)));
  const negated = operate("minus", entry(type, ZERO), value);
  if (operator === "neg") return negated;
  return type.kind === "unsigned" ? value : choose(binary("lts", value.high ?? low, 0), negated, value);
}

export function choose(test: Expr, yes: Entry, no: Entry): Entry {
  return {
    type: yes.type,
    low: select(test, yes.low, no.low),
    high: yes.high && select(test, yes.high, no.high ?? ZERO),
  };
}

/** For unsigned operands, then for signed ones. */
const OPERATORS = {
  and: ["and", "and"],
  or: ["or", "or"],
  xor: ["xor", "xor"],
  plus: ["add", "add"],
  minus: ["sub", "sub"],
  mul: ["mul", "mul"],
  div: ["divu", "divs"],
  mod: ["modu", "mods"],
  shl: ["shl", "shl"],
  shr: ["shr", "shr"],
  shra: ["sar", "sar"],
  eq: ["eq", "eq"],
  ne: ["ne", "ne"],
  lt: ["ltu", "lts"],
  le: ["leu", "les"],
  gt: ["gtu", "gts"],
  ge: ["geu", "ges"],
} as const satisfies Record<string, readonly [Operator, Operator]>;

type BinaryOperator = keyof typeof OPERATORS;

export function isBinaryOperator(name: string): name is BinaryOperator {
  return name in OPERATORS;
}

export function operate(name: BinaryOperator, left: Entry, right: Entry): Entry {
  const { type } = left;
  if (type.kind === "float" || right.type.kind === "float") return operateFloat(name, left, right);
  if (type.size > 8) return operateWide(name, left, right);
  // The generic type is signed, except that its remainder is not.
  const signed = type.kind === "signed" || (type.kind === "generic" && name !== "mod");
  const operator = OPERATORS[name][Number(signed)]!;
  if (name === "shl" || name === "shr" || name === "shra") {
    const shifted = name === "shl" ? left.low : extend(left.low, type.size * 8, name === "shra");
    const beyond = name === "shra" ? binary("sar", shifted, 63) : ZERO;
    return entry(type, select(binary("ltu", right.low, 64), binary(operator, shifted, right.low), beyond));
  }
  const result = binary(operator, left.low, right.low);
  return ["eq", "ne", "lt", "le", "gt", "ge"].includes(name) ? generic(result) : entry(type, result);
}

/** Compilers use 128 bits mostly to divide by multiplying. */
function operateWide(name: BinaryOperator, left: Entry, right: Entry): Entry {
  const { type, low: a, high: aHigh = ZERO } = left;
  const { low: b, high: bHigh = ZERO } = right;
  const operator = OPERATORS[name][0];
  if (name === "and" || name === "or" || name === "xor")
    return entry(type, binary(operator, a, b), binary(operator, aHigh, bHigh));
  if (name === "plus" || name === "minus") {
    const low = binary(operator, a, b);
    const carry = name === "plus" ? binary("ltu", low, a) : binary("ltu", a, b);
    return entry(type, low, binary(operator, binary(operator, aHigh, bHigh), carry));
  }
  if (name === "mul") {
    const cross = binary("add", binary("mul", a, bHigh), binary("mul", b, aHigh));
    return entry(type, binary("mul", a, b), binary("add", multiplyHigh(a, b), cross));
  }
  const count = b.op === "const" ? Number(b.value) : -1;
  if (count === 0 && (name === "shl" || name === "shr" || name === "shra")) return left;
  if (name === "shl" && count > 0 && count < 128) {
    if (count >= 64) return entry(type, ZERO, binary("shl", a, count - 64));
    return entry(
      type,
      binary("shl", a, count),
      binary("or", binary("shl", aHigh, count), binary("shr", a, 64 - count)),
    );
  }
  if ((name === "shr" || name === "shra") && count > 0 && count < 128) {
    if (count >= 64)
      return entry(type, binary(operator, aHigh, count - 64), name === "shr" ? ZERO : binary("sar", aHigh, 63));
    return entry(
      type,
      binary("or", binary("shr", a, count), binary("shl", aHigh, 64 - count)),
      binary(operator, aHigh, count),
    );
  }
  throw new Unknowable(`its formula needs the operation ${name} on 128 bits`);
}
