/** The IR to eBPF. Variables live on the stack, and each statement has r0 to r5 to itself. */
import { SondeError } from "../../model/errors.ts";
import type { Comparison, Expr } from "../../model/expression.ts";
import { prune } from "../ir/prune.ts";
import { immediateOf, type Label, type Procedure, registersFor, type Statement } from "../ir/statements.ts";
import { compares, ne, not, word } from "../ir/words.ts";
import { type Frame, layOutFrame } from "./frame.ts";
import {
  type AluOperation,
  type Instruction,
  LOOP_DEPTH_LIMIT,
  type Operand,
  type Register,
  type Routine,
} from "./instructions.ts";

/** The result goes into the first, and the others are free. */
type Registers = readonly [Register, ...Register[]];

const ALL: Registers = [0, 1, 2, 3, 4, 5];
const FRAME_POINTER = 10;
const OFFSET_LIMIT = 2 ** 15 - 8;

function without(registers: readonly Register[], ...taken: Operand[]): Registers {
  return registers.filter((one) => !taken.includes(one)) as unknown as Registers;
}

export function lower(procedure: Procedure): Routine {
  const { body, reads } = prune(procedure.body);
  const frame = layOutFrame(body, procedure.storage);
  return { code: new Lowering(procedure, frame, reads).statements(body, 0), frameSize: frame.size };
}

class Lowering {
  private code: Instruction[] = [];
  private labels: number;
  private kept: { readonly id: number; readonly src: Register; readonly store: Instruction } | undefined;

  constructor(
    private readonly procedure: Procedure,
    private readonly frame: Frame,
    private readonly reads: ReadonlyMap<number, number>,
  ) {
    this.labels = procedure.labels;
  }

  statements(body: readonly Statement[], depth: number): Instruction[] {
    if (depth > LOOP_DEPTH_LIMIT) {
      throw new SondeError(
        `a probe's loops nest more than ${LOOP_DEPTH_LIMIT} deep, counting those that tables and arrays need`,
        "Move work out of the innermost loop, or name a part of the value.",
      );
    }
    const outer = this.code;
    const inner: Instruction[] = [];
    this.code = inner;
    for (const statement of body) this.statement(statement, depth);
    this.code = outer;
    return inner;
  }

  private emit(instruction: Instruction): void {
    this.code.push(instruction);
  }

  private statement(statement: Statement, depth: number): void {
    switch (statement.op) {
      case "set":
        this.value(statement.value, ALL);
        if (this.procedure.storage[statement.id]?.kind === "mutable") this.emit({ op: "forget", dst: 0 });
        this.keep(statement.id, 0);
        break;
      case "store": {
        const src = this.operand(statement.value, ALL);
        this.emit({ op: "store", size: statement.size, src, ...this.address(statement.address, without(ALL, src)) });
        break;
      }
      case "add":
        this.value(statement.value, ALL);
        this.emit({ op: "atomic", operation: "add", src: 0, ...this.address(statement.address, without(ALL, 0)) });
        break;
      case "atomic": {
        const { expected } = statement;
        const src = expected ? 1 : 0;
        this.value(expected ?? statement.value, ALL);
        if (expected) this.value(statement.value, without(ALL, 0));
        const address = this.address(statement.address, without(ALL, 0, src));
        this.emit({ op: "atomic", operation: expected ? "compareExchange" : "fetchAdd", src, ...address });
        this.keep(statement.id, 0);
        break;
      }
      case "call":
        statement.operands.forEach((operand, index) => {
          this.value(operand, [(index + 1) as Register, 0, ...ALL.slice(index + 2)]);
        });
        this.emit({ op: "service", name: statement.service });
        this.keep(statement.id, 0);
        break;
      case "jump":
        if (statement.test) this.branch(statement.test, statement.target, ALL);
        else this.emit({ op: "jump", target: statement.target });
        break;
      case "label":
        this.emit(statement);
        break;
      case "loop":
        this.emit({ op: "loop", body: this.statements(statement.body, depth + 1) });
    }
  }

  private keep(id: number, src: Register): void {
    if (!this.reads.has(id)) return;
    const store = { op: "store", size: 8, base: FRAME_POINTER, offset: this.frame.offsets.get(id)!, src } as const;
    this.emit(store);
    this.kept = { id, src, store };
  }

  /** What was just kept is still in its register, and needs no keeping if this is its only use. */
  private fetch(id: number, dst: Register): void {
    const { kept } = this;
    if (kept?.id !== id || this.code.at(-1) !== kept.store) {
      this.emit({ op: "load", size: 8, dst, base: FRAME_POINTER, offset: this.frame.offsets.get(id)! });
      return;
    }
    this.kept = undefined;
    if (this.reads.get(id) === 1) this.code.pop();
    if (dst !== kept.src) this.emit({ op: "alu", operation: "mov", dst, src: kept.src });
  }

  private branch(test: Expr, target: Label, registers: Registers): void {
    const comparison = test.op === "binary" && compares(test.operator) ? test : ne(test, 0);
    if (comparison.op !== "binary") throw new Error("a constant test reached the lowering");
    const [left, right] = this.pair(comparison.left, comparison.right, registers);
    this.emit({ op: "branch", test: comparison.operator as Comparison, left, right, target });
  }

  private pair(left: Expr, right: Expr, registers: Registers): [Register, Operand] {
    const [first] = registers;
    if (registersFor(right) > registersFor(left)) {
      const second = this.operand(right, [registers[1]!, first, ...registers.slice(2)]);
      this.value(left, without(registers, second));
      return [first, second];
    }
    this.value(left, registers);
    return [first, this.operand(right, without(registers, first))];
  }

  private operand(expr: Expr, registers: Registers): Operand {
    const immediate = immediateOf(expr);
    if (immediate !== undefined) return { immediate };
    this.value(expr, registers);
    return registers[0];
  }

  private address(expr: Expr, registers: Registers): { base: Register; offset: number } {
    const added = expr.op === "binary" && expr.operator === "add" ? immediateOf(expr.right) : undefined;
    const near = expr.op === "binary" && added !== undefined && Math.abs(added) < OFFSET_LIMIT;
    const [pointer, offset] = near ? [expr.left, added] : [expr, 0];
    if (pointer.op === "variable" && this.procedure.storage[pointer.id]?.kind === "buffer") {
      return { base: FRAME_POINTER, offset: this.frame.offsets.get(pointer.id)! + offset };
    }
    this.value(pointer, registers);
    return { base: registers[0], offset };
  }

  private value(expr: Expr, registers: Registers): void {
    const [dst] = registers;
    switch (expr.op) {
      case "const": {
        const immediate = immediateOf(expr);
        if (immediate === undefined) this.emit({ op: "constant", dst, value: expr.value });
        else this.emit({ op: "alu", operation: "mov", dst, src: { immediate } });
        return;
      }
      case "register":
        this.emit({ ...expr, dst });
        return;
      case "variable": {
        const offset = this.frame.offsets.get(expr.id)!;
        if (this.procedure.storage[expr.id]?.kind === "buffer") {
          this.emit({ op: "alu", operation: "mov", dst, src: FRAME_POINTER });
          this.emit({ op: "alu", operation: "add", dst, src: { immediate: offset } });
        } else this.fetch(expr.id, dst);
        return;
      }
      case "load":
        this.emit({ op: "load", size: expr.size, dst, ...this.address(expr.address, registers) });
        return;
      case "select":
        this.choose(expr.test, expr.ifTrue, expr.ifFalse, registers);
        return;
      case "binary":
        if (compares(expr.operator)) this.choose(expr, word(1), word(0), registers);
        else {
          const [, src] = this.pair(expr.left, expr.right, registers);
          this.emit({ op: "alu", operation: expr.operator as AluOperation, dst, src });
        }
        return;
      case "given": {
        const { name } = expr;
        if (name !== "memory" && name !== "parameters" && name !== "bias" && name !== "context") break;
        this.emit({ op: "given", dst, name });
        return;
      }
    }
    throw new Error(`an expression of the kind "${expr.op}" reached the lowering`);
  }

  private choose(test: Expr, ifTrue: Expr, ifFalse: Expr, registers: Registers): void {
    const [otherwise, end] = [this.labels++, this.labels++];
    this.branch(not(test), otherwise, registers);
    this.value(ifTrue, registers);
    this.emit({ op: "jump", target: end });
    this.emit({ op: "label", id: otherwise });
    this.value(ifFalse, registers);
    this.emit({ op: "label", id: end });
    this.emit({ op: "forget", dst: registers[0] });
  }
}
