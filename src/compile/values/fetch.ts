/** Evaluates a plan's expressions, which can fail, as IR, which cannot. */
import { isFloatRegister } from "../../arch/registers.ts";
import {
  binary,
  divides,
  type Expr,
  isFloatOperator,
  type Operator,
  type Space,
  select,
  walk,
} from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import type { Service } from "../ebpf/instructions.ts";
import type { Code } from "../ir/code.ts";
import { and, at, eq, ltu, sar, shr, sub, type Word, word, xor } from "../ir/words.ts";
import type { EngineTraits } from "../program.ts";
import { floatOperation } from "./float-arithmetic.ts";

/** Writes the code for a value that is absent, given its `Fault`. That code must jump away. */
export type Fail = (fault: Word) => void;

/** What a hook knows besides registers and memory. */
export interface Surroundings {
  readonly code: Code;
  readonly traits: EngineTraits;
  /** The value of an `entry` expression's operand. */
  readonly entry: (value: Expr, fail: Fail) => Expr;
  /** It is known that the call's entry was seen. */
  readonly entrySeen: boolean;
  readonly duration?: Expr;
}

const READERS: Readonly<Record<Space, Service>> = {
  user: "readUser",
  mapped: "readMapped",
  kernel: "readKernel",
  own: "readOwn",
};

/** Linux maps nothing this low, so such an address is a null pointer plus a member's offset. */
const NULL_PAGE = 4096;
const IDENTITY_SIZE = 24;

function refuseNull(code: Code, address: Expr, space: Space, fail: Fail): void {
  if (space === "user" || space === "kernel") code.when(ltu(address, NULL_PAGE), () => fail(Fault.nullOnTheWay));
}

export function readBytes(code: Code, to: Expr, size: Word, from: Expr, space: Space, fail: Fail): void {
  const address = code.let(from);
  refuseNull(code, address, space, fail);
  const failed = code.call(READERS[space], to, size, address);
  if (space !== "own") code.when(failed, () => fail(Fault.unreadable));
}

/** Up to 8 bytes, zero-extended. */
export function readWord(code: Code, from: Expr, size: number, space: Space, fail: Fail): Expr {
  if (space === "own" && (size === 1 || size === 2 || size === 4 || size === 8)) return at(from, 0, size);
  const buffer = code.buffer(8);
  readBytes(code, buffer, size, from, space, fail);
  return code.let(at(buffer, 0, size === 1 || size === 2 || size === 4 ? size : 8));
}

/** The kernel's eBPF had no signed division before 6.6. */
export function arithmetic(code: Code, operator: Operator, left: Expr, right: Expr, fail: Fail): Expr {
  if (isFloatOperator(operator)) return floatOperation(code, operator, left, right);
  if (operator === "shl" || operator === "shr" || operator === "sar") return binary(operator, left, and(right, 63));
  if (!divides(operator)) return binary(operator, left, right);
  const [dividend, divisor] = [code.let(left), code.let(right)];
  code.when(eq(divisor, 0), () => fail(Fault.unavailable));
  if (divisor.op === "const" && divisor.value === 0n) return divisor;
  if (operator === "divu" || operator === "modu") return binary(operator, dividend, divisor);
  const negate = (value: Expr, sign: Expr): Expr => sub(xor(value, sign), sign);
  const [a, b] = [dividend, divisor].map((side) => code.let(negate(side, sar(side, 63)))) as [Expr, Expr];
  if (operator === "mods") return negate(binary("modu", a, b), sar(dividend, 63));
  return negate(binary("divu", a, b), code.let(sar(xor(dividend, divisor), 63)));
}

function absent(fault: number, fail: Fail): Expr {
  fail(fault);
  return word(0);
}

export function evaluate(around: Surroundings, expr: Expr, fail: Fail): Expr {
  const { code } = around;
  switch (expr.op) {
    case "const":
    case "variable":
      return expr;
    case "register":
      return around.traits.floatRegisters || !readsFloats(expr) ? expr : absent(Fault.floatRegister, fail);
    case "unavailable":
      return absent(expr.fault ?? Fault.unavailable, fail);
    case "entry":
      return around.entry(expr.value, fail);
    case "load": {
      const address = evaluate(around, expr.address, fail);
      if (expr.space === "mapped" && around.traits.inProcess) return code.let(at(address, 0, expr.size));
      return readWord(code, address, expr.size, expr.space, fail);
    }
    case "binary":
      return arithmetic(
        code,
        expr.operator,
        evaluate(around, expr.left, fail),
        evaluate(around, expr.right, fail),
        fail,
      );
    case "select": {
      const test = evaluate(around, expr.test, fail);
      if (isPlain(expr.ifTrue) && isPlain(expr.ifFalse)) return select(test, expr.ifTrue, expr.ifFalse);
      const result = code.mutable(0);
      // A chain of choices shares the one variable, however long it is.
      const choose = (side: Expr) => (): void => {
        if (side.op !== "select") code.set(result, evaluate(around, side, fail));
        else code.when(evaluate(around, side.test, fail), choose(side.ifTrue), choose(side.ifFalse));
      };
      code.when(test, choose(expr.ifTrue), choose(expr.ifFalse));
      return result;
    }
    case "given":
      if (expr.name === "pid") return shr(code.call("thread"), 32);
      if (expr.name === "tid") return and(code.call("thread"), 0xffffffff);
      if (expr.name === "duration") return around.duration ?? absent(Fault.unavailable, fail);
      if (expr.name !== "comm0" && expr.name !== "comm1") return expr;
  }
  const identity = code.buffer(IDENTITY_SIZE);
  code.call("identify", identity);
  return code.let(at(identity, expr.name === "comm0" ? 0 : 8));
}

function isPlain(expr: Expr): boolean {
  return expr.op === "const" || expr.op === "variable";
}

export function readsFloats(expr: Expr): boolean {
  let found = false;
  walk(expr, (node) => {
    found ||= node.op === "register" && isFloatRegister("x86-64", node.number);
    return !found;
  });
  return found;
}

/** Whether `evaluate` may call its `fail`. */
export function canFail(expr: Expr, { traits, entrySeen }: Pick<Surroundings, "traits" | "entrySeen">): boolean {
  let found = !traits.floatRegisters && readsFloats(expr);
  walk(expr, (node) => {
    found ||=
      node.op === "unavailable" ||
      (node.op === "load" && node.space !== "own") ||
      (node.op === "binary" && divides(node.operator)) ||
      (!entrySeen && (node.op === "entry" || (node.op === "given" && node.name === "duration")));
    return !found;
  });
  return found;
}
