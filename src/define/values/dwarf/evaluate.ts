/**
 * Runs a DWARF expression symbolically (DWARF 5, sections 2.5 and 2.6), giving `Expr`s for the probe
 * to compute. Whatever it needs to know of the program, it asks a `Frame`.
 */
import { At } from "../../../binary/dwarf/constants.ts";
import type { Die, Operation } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";
import { binary, constant, type Expr, walk } from "../../../model/expression.ts";
import { VALUE_SIZE_LIMIT } from "../../../model/types.ts";
import {
  absent,
  advance,
  bitsOf,
  inBytes,
  type Location,
  OPTIMISED_OUT,
  type Part,
  partsOf,
  whyAbsent,
} from "../operand.ts";
import {
  type BaseType,
  baseType,
  choose,
  convert,
  type Entry,
  entry,
  generic,
  isBinaryOperator,
  operate,
  Unknowable,
  unary,
} from "./arithmetic.ts";
import { underlying } from "./type-names.ts";

/** The state of one call at one instruction. Any method may throw `Unknowable`. */
export interface Frame {
  /** The bytes of a register, as the holder of a value of `size` bytes. */
  register(number: number, size: number): Location;
  memory(address: Expr, size: number): Location;
  /** Where something linked at this address is. */
  address(linked: Address): Expr;
  threadLocal(offset: Expr): Expr;
  frameBase(): Expr;
  canonicalFrameAddress(): Expr;
  /** Computes a value in the frame as it was when the function was entered. */
  onEntry(compute: (frame: Frame) => Entry): Entry;
  /** What the caller would have passed for a parameter that the compiler removed. */
  removedParameter(parameter: Die): Expr;
  variable(die: Die): Location;
}

/** Loops whose end depends on the program's data never finish here. */
const LIMITS = { steps: 2000, forks: 12, nodes: 1500 } as const;
const TOO_LONG = "its formula is too long to compute at a probe";

/** What one piece of an expression comes to. */
type Outcome =
  | { readonly kind: "address" | "value"; readonly entry: Entry }
  | { readonly kind: "location"; readonly at: (size: number) => Location };

function nowhere(reason: string): Outcome {
  return { kind: "location", at: () => absent(reason) };
}

function read(location: Location, type: BaseType, size = type.size): Entry {
  const low = bitsOf(location, 0, Math.min(size, 8) * 8);
  if (!low) throw new Unknowable(whyAbsent(location));
  if (size < type.size) return convert(entry({ size, kind: "unsigned" }, low), type);
  return entry(type, low, size > 8 ? bitsOf(location, 64, (size - 8) * 8) : undefined);
}

const WORD = baseType(undefined);

class Evaluation {
  private steps = 0;

  constructor(private readonly frame: Frame) {}

  run(operations: readonly Operation[], start: number, end: number, stack: Entry[], forks = 0): Outcome {
    let outcome: Outcome | undefined;
    for (let next = start; next < end; ) {
      if (++this.steps > LIMITS.steps || forks > LIMITS.forks) throw new Unknowable(TOO_LONG);
      const operation = operations[next++]!;
      if (operation.op === "skip") next = operation.target;
      else if (operation.op === "bra") {
        const { low, high } = pop(stack);
        const test = high ? binary("or", low, high) : low;
        if (test.op !== "const") {
          const sides = [operation.target, next].map((from) => this.run(operations, from, end, [...stack], forks + 1));
          return merge(test, sides[0]!, sides[1]!);
        }
        if (test.value !== 0n) next = operation.target;
      } else if (operation.op === "call") {
        const called = operation.die.locations(At.location)?.[0]?.operations ?? [];
        const result = this.run(called, 0, called.length, stack, forks + 1);
        if (result.kind !== "address") outcome = result;
        else stack.splice(-1, 1, result.entry);
      } else outcome = this.finish(operation, stack) ?? outcome;
    }
    const top = stack.at(-1);
    return outcome ?? (top ? { kind: "address", entry: top } : nowhere(OPTIMISED_OUT));
  }

  /** Does an operation, and gives the outcome if it is one that ends a piece. */
  private finish(operation: Operation, stack: Entry[]): Outcome | undefined {
    const { frame } = this;
    switch (operation.op) {
      case "reg":
        return { kind: "location", at: (size) => frame.register(operation.register, size) };
      case "stack_value":
        return { kind: "value", entry: pop(stack) };
      case "implicit_value":
        return { kind: "location", at: () => inBytes(operation.bytes) };
      case "implicit_pointer": {
        const pointee = (): Location => advance(frame.variable(operation.die), operation.offset);
        return { kind: "location", at: () => ({ kind: "parts", parts: [{ at: 0, width: 64, pointee }] }) };
      }
      case "uninit":
        return nowhere("it has no value yet");
      case "nop":
        return undefined;
      case "drop":
        pop(stack);
        return undefined;
      case "swap":
      case "rot": {
        const top = pop(stack);
        const below = operation.op === "swap" ? [pop(stack)] : [pop(stack), pop(stack)].reverse();
        stack.push(top, ...below);
        return undefined;
      }
      default:
        stack.push(this.compute(operation, stack));
        return undefined;
    }
  }

  private compute(operation: Operation, stack: Entry[]): Entry {
    const { frame } = this;
    switch (operation.op) {
      case "const":
        return generic(constant(operation.value));
      case "addr":
        return generic(frame.address(operation.address));
      case "breg":
        return generic(binary("add", read(frame.register(operation.register, 8), WORD).low, operation.value));
      case "fbreg":
        return generic(binary("add", frame.frameBase(), operation.value));
      case "call_frame_cfa":
        return generic(frame.canonicalFrameAddress());
      case "form_tls_address":
        return generic(frame.threadLocal(pop(stack).low));
      case "regval_type": {
        const type = baseType(operation.type);
        return read(frame.register(operation.register, type.size), type);
      }
      case "const_type":
        return read(inBytes(operation.bytes), baseType(operation.type));
      case "deref": {
        const type = baseType(operation.type);
        if (operation.size < 1 || operation.size > type.size) throw new Unknowable(DAMAGED);
        return read(frame.memory(pop(stack).low, operation.size), type, operation.size);
      }
      case "dup":
      case "over":
      case "pick":
        return pop(
          stack.slice(
            0,
            Math.max(0, stack.length - (operation.op === "pick" ? operation.index : Number(operation.op === "over"))),
          ),
        );
      case "plus_uconst": {
        const value = pop(stack);
        return operate("plus", value, entry(value.type, constant(operation.value)));
      }
      case "abs":
      case "neg":
      case "not":
        return unary(operation.op, pop(stack));
      case "convert":
        return convert(pop(stack), baseType(operation.type));
      case "reinterpret": {
        const { low, high } = pop(stack);
        return entry(baseType(operation.type), low, high);
      }
      case "entry_value":
        return frame.onEntry((then) => evaluateValue(operation.operations, then));
      case "parameter_ref":
        return generic(frame.removedParameter(operation.die));
      case "variable_value":
        return read(frame.variable(operation.die), WORD, Math.min(8, sizeOf(operation.die)));
      default: {
        if (!isBinaryOperator(operation.op)) {
          const name = operation.op === "unknown" ? `0x${operation.code.toString(16)}` : operation.op;
          throw new Unknowable(`its location uses the DWARF operation ${name}, which sonde cannot follow`);
        }
        const right = pop(stack);
        return operate(operation.op, pop(stack), right);
      }
    }
  }
}

const DAMAGED = "its location is damaged in the debug information";

function sizeOf(variable: Die): number {
  return underlying(variable.type)?.number(At.byte_size) || 8;
}

function pop(stack: Entry[]): Entry {
  const top = stack.pop();
  if (!top) throw new Unknowable(DAMAGED);
  return top;
}

function merge(test: Expr, yes: Outcome, no: Outcome): Outcome {
  if (yes.kind === "location" || no.kind !== yes.kind)
    throw new Unknowable("the kind of its location depends on the hit");
  return { kind: yes.kind, entry: choose(test, yes.entry, no.entry) };
}

/** `dup` shares an expression, so its tree can be far larger than the operations that made it. */
function checked(value: Entry): Entry {
  let nodes = 0;
  for (const word of [value.low, value.high]) if (word) walk(word, () => ++nodes <= LIMITS.nodes);
  if (nodes > LIMITS.nodes) throw new Unknowable(TOO_LONG);
  return value;
}

/** An expression that gives a number rather than a place, such as a frame base. Throws `Unknowable`. */
export function evaluateValue(operations: readonly Operation[], frame: Frame): Entry {
  const outcome = new Evaluation(frame).run(operations, 0, operations.length, []);
  return outcome.kind === "location" ? read(outcome.at(8), WORD) : checked(outcome.entry);
}

/** Makes a value absent if finding it throws `Unknowable`. */
export function guarded(locate: () => Location): Location {
  try {
    return locate();
  } catch (error) {
    if (error instanceof Unknowable) return absent(error.message);
    throw error;
  }
}

function piece(operations: readonly Operation[], start: number, end: number, size: number, frame: Frame): Location {
  return guarded(() => {
    const outcome = new Evaluation(frame).run(operations, start, end, []);
    if (outcome.kind === "location") return outcome.at(size);
    const { low, high } = checked(outcome.entry);
    if (outcome.kind === "address") return frame.memory(low, size);
    const words = high ? [low, high] : [low];
    return { kind: "parts", parts: words.map((word, index) => ({ at: index * 64, width: 64, word })) };
  });
}

/** Where a value of `size` bytes is. */
export function evaluateLocation(operations: readonly Operation[], size: number, frame: Frame): Location {
  if (!operations.some(({ op }) => op === "piece")) return piece(operations, 0, operations.length, size, frame);
  const parts: Part[] = [];
  let reason = OPTIMISED_OUT;
  let start = 0;
  let at = 0;
  for (const [index, operation] of operations.entries()) {
    if (operation.op !== "piece") continue;
    const { bits, bitOffset } = operation;
    const location = piece(operations, start, index, Math.ceil((bitOffset + bits) / 8), frame);
    if (location.kind === "absent" && index > start) reason = location.reason;
    parts.push(...partsOf(location, Math.min(bits, VALUE_SIZE_LIMIT * 8), at, bitOffset));
    start = index + 1;
    at += bits;
  }
  return parts.length > 0 ? { kind: "parts", parts } : absent(reason);
}
