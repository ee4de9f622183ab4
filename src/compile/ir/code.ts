/** Writes the IR, with structured control flow. */
import { alignUp } from "../../model/address.ts";
import type { Expr, WordSize } from "../../model/expression.ts";
import type { Service } from "../ebpf/instructions.ts";
import { type Label, type Procedure, registersFor, type Statement, type Storage } from "./statements.ts";
import { add, geu, not, type Word, word } from "./words.ts";

export type Variable = Extract<Expr, { op: "variable" }>;

/** Of six registers, a statement with three operands has this many left for the last. */
const OPERAND_REGISTERS = 3;

export class Code {
  private body: Statement[] = [];
  private readonly storage: Storage[] = [];
  private labels = 0;

  finish(): Procedure {
    return { body: this.body, storage: this.storage, labels: this.labels };
  }

  /** The value as it is now, whatever is stored later. */
  let(value: Word): Expr {
    const expr = word(value);
    if (expr.op === "const" || (expr.op === "variable" && this.storage[expr.id]?.kind !== "mutable")) return expr;
    const variable = this.declare("fixed");
    this.set(variable, expr);
    return variable;
  }

  mutable(initial: Word): Variable {
    const variable = this.declare("mutable");
    this.set(variable, initial);
    return variable;
  }

  set(variable: Variable, value: Word): void {
    this.body.push({ op: "set", id: variable.id, value: this.shallow(value) });
  }

  /** A pointer to zeroed bytes on the stack. Only constants may be added to it, and it may not be stored. */
  buffer(size: number): Expr {
    const buffer = this.declare("buffer", alignUp(size));
    this.clear(buffer, size);
    return buffer;
  }

  clear(pointer: Expr, size: number): void {
    for (let offset = 0; offset < size; offset += 8) this.store(pointer, offset, 0);
  }

  store(pointer: Expr, offset: number, value: Word, size: WordSize = 8): void {
    this.body.push({ op: "store", address: this.shallow(add(pointer, offset)), size, value: this.shallow(value) });
  }

  /** Atomic, as the next two are. */
  increase(address: Expr, value: Word = 1): void {
    this.body.push({ op: "add", address: this.shallow(address), value: this.shallow(value) });
  }

  fetchAdd(address: Expr, value: Word): Expr {
    return this.result((id) => ({ op: "atomic", id, address: this.shallow(address), value: this.shallow(value) }));
  }

  /** Gives the old word, which is `expected` if it was replaced. */
  compareExchange(address: Expr, expected: Word, value: Word): Expr {
    const operands = { address: this.shallow(address), value: this.shallow(value), expected: this.shallow(expected) };
    return this.result((id) => ({ op: "atomic", id, ...operands }));
  }

  call(service: Service, ...operands: Word[]): Expr {
    return this.result((id) => ({ op: "call", id, service, operands: operands.map((one) => this.shallow(one)) }));
  }

  jump(target: Label): void {
    this.body.push({ op: "jump", target });
  }

  jumpIf(test: Expr, target: Label): void {
    if (test.op !== "const") this.body.push({ op: "jump", target, test: this.shallow(test) });
    else if (test.value !== 0n) this.jump(target);
  }

  /** Runs `body`, which may jump to its end. */
  block<T>(body: (end: Label) => T): T {
    const id = this.labels++;
    const result = body(id);
    this.body.push({ op: "label", id });
    return result;
  }

  /** Runs `body`, and `otherwise` only if that jumps to `failed`. */
  attempt(body: (failed: Label) => void, otherwise: () => void): void {
    this.block((end) => {
      this.block((failed) => {
        body(failed);
        this.jump(end);
      });
      otherwise();
    });
  }

  when(test: Expr, body: () => void, otherwise?: () => void): void {
    const guarded = (skip: Label): void => {
      this.jumpIf(not(test), skip);
      body();
    };
    if (otherwise) this.attempt(guarded, otherwise);
    else this.block(guarded);
  }

  /** One of two pointers into the same table. The first is worked out only if `test` is not 0. */
  either(test: Expr, first: () => Expr, second: Expr): Expr {
    const pointer = this.declare("fixed");
    this.when(
      test,
      () => this.set(pointer, first()),
      () => this.set(pointer, second),
    );
    return pointer;
  }

  loop(body: (leave: Label) => void): void {
    this.block((leave) => {
      const outer = this.body;
      this.body = [];
      body(leave);
      outer.push({ op: "loop", body: this.body });
      this.body = outer;
    });
  }

  /** Runs `body` for 0, `step`, … while below `end`. */
  count(end: Word, step: number, body: (index: Variable, leave: Label) => void): void {
    const index = this.mutable(0);
    this.loop((leave) => {
      this.jumpIf(geu(index, end), leave);
      body(index, leave);
      this.set(index, add(index, step));
    });
  }

  private declare(kind: Storage["kind"], size = 8): Variable {
    return { op: "variable", id: this.storage.push({ kind, size }) - 1 };
  }

  private result(statement: (id: number) => Statement): Expr {
    const variable = this.declare("fixed");
    const made = statement(variable.id);
    this.body.push(made);
    return variable;
  }

  /** Moves the parts of an expression that would run out of registers into variables. */
  private shallow(value: Word): Expr {
    const expr = word(value);
    if (registersFor(expr) <= OPERAND_REGISTERS) return expr;
    if (expr.op === "load") return { ...expr, address: this.let(expr.address) };
    if (expr.op === "binary") return { ...expr, left: this.let(expr.left), right: this.let(expr.right) };
    if (expr.op !== "select") return expr;
    return { ...expr, test: this.let(expr.test), ifTrue: this.let(expr.ifTrue), ifFalse: this.let(expr.ifFalse) };
  }
}
