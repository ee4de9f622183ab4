/** Short names for building the IR's expressions. */
import { binary, constant, type Expr, given, load, type Operator, type WordSize } from "../../model/expression.ts";

export type Word = Expr | number | bigint;

export function word(value: Word): Expr {
  return typeof value === "object" ? value : constant(value);
}

const operation =
  (operator: Operator) =>
  (left: Word, right: Word): Expr =>
    binary(operator, word(left), right);

export const add = operation("add");
export const sub = operation("sub");
export const mul = operation("mul");
export const and = operation("and");
export const or = operation("or");
export const xor = operation("xor");
export const shl = operation("shl");
export const shr = operation("shr");
export const sar = operation("sar");
export const eq = operation("eq");
export const ne = operation("ne");
export const ltu = operation("ltu");
export const leu = operation("leu");
export const gtu = operation("gtu");
export const geu = operation("geu");
export const lts = operation("lts");
export const gts = operation("gts");

const OPPOSITES: Partial<Record<Operator, Operator>> = {
  eq: "ne",
  ne: "eq",
  ltu: "geu",
  geu: "ltu",
  leu: "gtu",
  gtu: "leu",
  lts: "ges",
  ges: "lts",
  les: "gts",
  gts: "les",
};

export function compares(operator: Operator): boolean {
  return operator in OPPOSITES;
}

/** 1 where `test` is 0, and else 0. */
export function not(test: Expr): Expr {
  const opposite = test.op === "binary" && OPPOSITES[test.operator];
  return opposite ? { ...test, operator: opposite } : eq(test, 0);
}

/** What is stored in the probe's own memory, `offset` bytes past a pointer. */
export function at(pointer: Expr, offset = 0, size: WordSize = 8): Expr {
  return load(add(pointer, offset), size, "own");
}

/** A pointer into the shared memory. The kernel's verifier needs `index` to be bounded, as by `below`. */
export function shared(offset: number, index: Word = 0, stride = 1): Expr {
  const scaled = Number.isInteger(Math.log2(stride)) ? shl(index, Math.log2(stride)) : mul(index, stride);
  return add(add(given("memory"), scaled), offset);
}

export function powerOfTwoFrom(size: number): number {
  return 2 ** Math.ceil(Math.log2(Math.max(1, size)));
}

/** A number that is known to be less than `limit`, masked so that the verifier knows a bound too. */
export function below(value: Word, limit: number): Expr {
  return and(value, powerOfTwoFrom(limit) - 1);
}

/** 2^64 over the golden ratio. Its multiples spread evenly spaced numbers, such as stack addresses, best. */
export const GOLDEN = 0x9e3779b97f4a7c15n;
