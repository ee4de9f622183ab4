/**
 * The IR: statements over expressions that cannot fail. They load only from the space "own", never divide
 * by zero, and hold no `entry` or `unavailable`: `values/fetch.ts` turns those into statements.
 */
import type { Expr, WordSize } from "../../model/expression.ts";
import type { Service } from "../ebpf/instructions.ts";

export type Label = number;

export type Statement =
  | { readonly op: "set"; readonly id: number; readonly value: Expr }
  | { readonly op: "store"; readonly address: Expr; readonly size: WordSize; readonly value: Expr }
  | { readonly op: "add"; readonly address: Expr; readonly value: Expr }
  /** Sets `id` to the old word. It adds `value`, or with `expected` exchanges it. */
  | {
      readonly op: "atomic";
      readonly id: number;
      readonly address: Expr;
      readonly value: Expr;
      readonly expected?: Expr;
    }
  | { readonly op: "call"; readonly id: number; readonly service: Service; readonly operands: readonly Expr[] }
  /** Jumps go forward only. Without a test it is always taken. */
  | { readonly op: "jump"; readonly target: Label; readonly test?: Expr }
  | { readonly op: "label"; readonly id: Label }
  | { readonly op: "loop"; readonly body: readonly Statement[] };

/** A buffer's name stands for its address. A mutable variable holds a number, never a pointer. */
export interface Storage {
  readonly kind: "fixed" | "mutable" | "buffer";
  readonly size: number;
}

export interface Procedure {
  readonly body: readonly Statement[];
  /** By variable id. */
  readonly storage: readonly Storage[];
  readonly labels: number;
}

export function operandsOf(statement: Statement): readonly Expr[] {
  switch (statement.op) {
    case "set":
      return [statement.value];
    case "store":
    case "add":
      return [statement.address, statement.value];
    case "atomic":
      return [statement.address, statement.value, ...(statement.expected ? [statement.expected] : [])];
    case "call":
      return statement.operands;
    case "jump":
      return statement.test ? [statement.test] : [];
    case "label":
    case "loop":
      return [];
  }
}

/** How many registers an expression takes when its deeper side goes first. */
export function registersFor(expr: Expr): number {
  if (expr.op === "load") return registersFor(expr.address);
  if (expr.op === "select") return Math.max(...[expr.test, expr.ifTrue, expr.ifFalse].map(registersFor));
  if (expr.op !== "binary") return 1;
  const left = registersFor(expr.left);
  const right = immediateOf(expr.right) === undefined ? registersFor(expr.right) : 0;
  return left === right ? left + 1 : Math.max(left, right);
}

export function immediateOf(expr: Expr): number | undefined {
  return expr.op === "const" && BigInt.asIntN(32, expr.value) === expr.value ? Number(expr.value) : undefined;
}
