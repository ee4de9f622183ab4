/** Expressions over 64-bit words: how a plan says where a value is, and the operands of the IR. */
import { bitsOfDouble, bitsOfSingle, floatFrom, SINGLE } from "./floats.ts";

/** Where a load reads. */
export type Space =
  /** The traced process. The read may fail, which makes the value absent. */
  | "user"
  /** The same, but proven readable: the current frame, or a loaded segment of the site's object. */
  | "mapped"
  | "kernel"
  /** The probe's own memory. Only the IR uses it. */
  | "own";

export type WordSize = 1 | 2 | 4 | 8;

/** Words that the engine or the compiler supplies. */
export type Given =
  /** Where the site's object is loaded, less where it was linked. */
  | "bias"
  | "pid"
  | "tid"
  /** The two halves of the thread's 16-byte name. */
  | "comm0"
  | "comm1"
  /** At a return: nanoseconds since the entry. */
  | "duration"
  /** At a tracepoint: the kernel address of its record. */
  | "context"
  /** Only in the IR: pointers to the shared memory and to the hook's parameters. */
  | "memory"
  | "parameters";

export type Comparison = "eq" | "ne" | "ltu" | "leu" | "gtu" | "geu" | "lts" | "les" | "gts" | "ges";

/** Arithmetic wraps, shift counts are taken modulo 64, and dividing by zero makes a value absent. */
export type Arithmetic =
  "add" | "sub" | "mul" | "divu" | "modu" | "divs" | "mods" | "and" | "or" | "xor" | "shl" | "shr" | "sar";

/**
 * On the bits of doubles. The last five ignore their right side, and convert the left: from and to a 32-bit float, to an
 * integer, and from one. Only a plan has them: `compile` spells each out in integer arithmetic.
 */
export type FloatOperator = keyof typeof FLOAT_OPERATIONS;

/** A comparison gives 0 or 1. */
export type Operator = Arithmetic | Comparison | FloatOperator;

export type Expr =
  /** The value is kept sign-extended. */
  | { readonly op: "const"; readonly value: bigint }
  /** By DWARF number. Word 1 is the second 8 bytes of a vector or x87 register. */
  | { readonly op: "register"; readonly number: number; readonly word?: 1 }
  | { readonly op: "given"; readonly name: Given }
  /** Zero-extended. */
  | { readonly op: "load"; readonly address: Expr; readonly size: WordSize; readonly space: Space }
  /** `value` as it was when the site's function was entered: see `Site.call`. */
  | { readonly op: "entry"; readonly value: Expr }
  | { readonly op: "binary"; readonly operator: Operator; readonly left: Expr; readonly right: Expr }
  /** Only the chosen side is evaluated. */
  | { readonly op: "select"; readonly test: Expr; readonly ifTrue: Expr; readonly ifFalse: Expr }
  /** Makes the value absent, with a `Fault` if one says more. It is of use as one side of a `select`. */
  | { readonly op: "unavailable"; readonly fault?: number }
  /** Only in the IR. */
  | { readonly op: "variable"; readonly id: number };

export const UNAVAILABLE: Expr = { op: "unavailable" };

export function constant(value: bigint | number): Expr {
  return { op: "const", value: BigInt.asIntN(64, BigInt(value)) };
}

export function register(number: number): Expr {
  return { op: "register", number };
}

export function given(name: Given): Expr {
  return { op: "given", name };
}

export function load(address: Expr, size: WordSize, space: Space): Expr {
  return { op: "load", address, size, space };
}

const unsigned = (value: bigint): bigint => BigInt.asUintN(64, value);

const FLOAT_OPERATIONS = {
  fadd: (a: bigint, b: bigint) => bitsOfDouble(floatFrom(a) + floatFrom(b)),
  fmul: (a: bigint, b: bigint) => bitsOfDouble(floatFrom(a) * floatFrom(b)),
  fdiv: (a: bigint, b: bigint) => bitsOfDouble(floatFrom(a) / floatFrom(b)),
  feq: (a: bigint, b: bigint) => floatFrom(a) === floatFrom(b),
  flt: (a: bigint, b: bigint) => floatFrom(a) < floatFrom(b),
  fwiden: (a: bigint) => bitsOfDouble(floatFrom(a, SINGLE)),
  fnarrow: (a: bigint) => bitsOfSingle(floatFrom(a)),
  ftruncate: (a: bigint) => BigInt(Math.trunc(floatFrom(a)) % 2 ** 64 || 0),
  fsigned: (a: bigint) => bitsOfDouble(Number(a)),
  funsigned: (a: bigint) => bitsOfDouble(Number(unsigned(a))),
} as const;

export function isFloatOperator(operator: Operator): operator is FloatOperator {
  return operator in FLOAT_OPERATIONS;
}

const OPERATIONS: Readonly<Record<Operator, (a: bigint, b: bigint) => bigint | boolean>> = {
  ...FLOAT_OPERATIONS,
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  divu: (a, b) => unsigned(a) / unsigned(b),
  modu: (a, b) => unsigned(a) % unsigned(b),
  divs: (a, b) => a / b,
  mods: (a, b) => a % b,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << (b & 63n),
  shr: (a, b) => unsigned(a) >> (b & 63n),
  sar: (a, b) => a >> (b & 63n),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  ltu: (a, b) => unsigned(a) < unsigned(b),
  leu: (a, b) => unsigned(a) <= unsigned(b),
  gtu: (a, b) => unsigned(a) > unsigned(b),
  geu: (a, b) => unsigned(a) >= unsigned(b),
  lts: (a, b) => a < b,
  les: (a, b) => a <= b,
  gts: (a, b) => a > b,
  ges: (a, b) => a >= b,
};

export function divides(operator: Operator): boolean {
  return operator === "divu" || operator === "modu" || operator === "divs" || operator === "mods";
}

const KEEPS_LEFT_AT_ZERO: ReadonlySet<Operator> = new Set(["add", "or", "xor", "shl", "shr", "sar"]);

/** Builds an operation with constants folded. A sum keeps its one constant term on the right. */
export function binary(operator: Operator, left: Expr, operand: Expr | bigint | number): Expr {
  const right = typeof operand === "object" ? operand : constant(operand);
  if (right.op !== "const") {
    if (operator === "add" && left.op === "const") return binary(operator, right, left);
    return { op: "binary", operator, left, right };
  }
  if (divides(operator) && right.value === 0n) return UNAVAILABLE;
  if (left.op === "const") return constant(BigInt(OPERATIONS[operator](left.value, right.value)));
  if (operator === "sub") return binary("add", left, -right.value);
  if (right.value === 0n && KEEPS_LEFT_AT_ZERO.has(operator)) return left;
  if (right.value === 1n && operator === "mul") return left;
  if (operator === "add" && left.op === "binary" && left.operator === "add" && left.right.op === "const") {
    return binary("add", left.left, left.right.value + right.value);
  }
  return { op: "binary", operator, left, right };
}

export function select(test: Expr, ifTrue: Expr, ifFalse: Expr): Expr {
  if (test.op === "const") return test.value === 0n ? ifFalse : ifTrue;
  return { op: "select", test, ifTrue, ifFalse };
}

/** The low `bits` bits of a word, extended to 64. */
export function extend(value: Expr, bits: number, signed: boolean): Expr {
  return binary(signed ? "sar" : "shr", binary("shl", value, 64 - bits), 64 - bits);
}

/** The upper half of an unsigned 128-bit product. */
export function multiplyHigh(a: Expr, b: Expr): Expr {
  const [a0, a1, b0, b1] = [extend(a, 32, false), binary("shr", a, 32), extend(b, 32, false), binary("shr", b, 32)];
  const middle = binary("add", binary("mul", a1, b0), binary("shr", binary("mul", a0, b0), 32));
  const carry = binary("shr", binary("add", binary("mul", a0, b1), extend(middle, 32, false)), 32);
  return binary("add", binary("add", binary("mul", a1, b1), binary("shr", middle, 32)), carry);
}

/** Calls `visit` on an expression and, unless it answers false, on everything below. */
export function walk(expr: Expr, visit: (node: Expr) => boolean | undefined): void {
  if (visit(expr) === false) return;
  if (expr.op === "load") walk(expr.address, visit);
  else if (expr.op === "entry") walk(expr.value, visit);
  else if (expr.op === "binary") for (const side of [expr.left, expr.right]) walk(side, visit);
  else if (expr.op === "select") for (const part of [expr.test, expr.ifTrue, expr.ifFalse]) walk(part, visit);
}
