/** Recovers a parameter that the compiler removed from a clone, from what its callers say they would have passed. */

import { registersOf, X86 } from "../../../arch/registers.ts";
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";
import { binary, type Expr, load, register, select, UNAVAILABLE } from "../../../model/expression.ts";
import { absent, inMemory, inWord, OPTIMISED_OUT } from "../operand.ts";
import { Unknowable } from "./arithmetic.ts";
import { evaluateValue, type Frame } from "./evaluate.ts";
import type { SiteFrame } from "./site-frame.ts";

const MOST_CALLERS = 100;

interface Call {
  readonly die: Die;
  readonly caller: Die;
  readonly returnsTo: Address;
}

/** The calls to a function from its own unit, other than tail calls. */
function callsTo(callee: Die): Call[] {
  const calls: Call[] = [];
  const visit = (die: Die, caller: Die | undefined): void => {
    if (die.tag === Tag.call_site || die.tag === Tag.GNU_call_site) {
      const origin = die.reference(At.call_origin) ?? die.reference(At.abstract_origin);
      const returnsTo = die.address(At.call_return_pc) ?? die.address(At.low_pc);
      const tail = die.flag(At.call_tail_call) || die.flag(At.GNU_tail_call);
      if (origin?.origin === callee.origin && caller && returnsTo !== undefined && !tail)
        calls.push({ die, caller, returnsTo });
    } else if (die.tag === Tag.subprogram ? die.ranges.length > 0 : SCOPES.has(die.tag)) {
      for (const child of die.children) visit(child, die.tag === Tag.subprogram ? die : caller);
    }
  };
  for (const child of callee.unit.root.children) visit(child, undefined);
  return calls;
}

const SCOPES: ReadonlySet<number> = new Set([Tag.lexical_block, Tag.inlined_subroutine, Tag.namespace]);

/** The caller's frame, seen from the callee's first instruction: only the stack pointer has moved. */
function callerFrame(callee: SiteFrame, { caller, returnsTo }: Call): Frame {
  const { binary: object } = callee.site;
  const stack = binary("add", register(X86.sp), registersOf(object.machine).entryFrameOffset);
  const word = (number: number): Expr => (number === X86.sp ? stack : register(number));
  const gone = (): never => {
    throw new Unknowable(OPTIMISED_OUT);
  };
  const frame: Frame = {
    register: (number, size) => (number === X86.sp ? inWord(stack) : callee.register(number, size)),
    memory: (address) => inMemory(address, callee.space),
    address: (linked) => callee.address(linked),
    threadLocal: (offset) => callee.threadLocal(offset),
    canonicalFrameAddress: () => {
      const cfa = object.frames.rowAt(returnsTo - 1)?.cfa;
      return cfa?.kind === "register" ? binary("add", word(cfa.register), cfa.offset) : gone();
    },
    frameBase: () =>
      caller.locations(At.frame_base)?.[0]?.operations[0]?.op === "call_frame_cfa"
        ? frame.canonicalFrameAddress()
        : gone(),
    onEntry: gone,
    removedParameter: gone,
    variable: () => absent(OPTIMISED_OUT),
  };
  return frame;
}

function passed(callee: SiteFrame, call: Call, parameter: Die): Expr | undefined {
  const argument = call.die.children.find(
    (one) => (one.reference(At.call_parameter) ?? one.reference(At.abstract_origin))?.origin === parameter.origin,
  );
  const operations = (argument?.locations(At.call_value) ?? argument?.locations(At.GNU_call_site_value))?.[0]
    ?.operations;
  try {
    return operations && evaluateValue(operations, callerFrame(callee, call)).low;
  } catch (error) {
    if (error instanceof Unknowable) return undefined;
    throw error;
  }
}

/** The return address tells which call it is. */
export function passedByCallers(callee: SiteFrame, parameter: Die): Expr {
  const calls = callee.subprogram && callee.site.binary.machine === "x86-64" ? callsTo(callee.subprogram) : [];
  const returnAddress = load(register(X86.sp), 8, callee.site.kernel ? "kernel" : "mapped");
  const chosen = calls.slice(0, MOST_CALLERS).reduce((others, call) => {
    const value = passed(callee, call, parameter);
    return value ? select(binary("eq", returnAddress, callee.address(call.returnsTo)), value, others) : others;
  }, UNAVAILABLE);
  if (chosen === UNAVAILABLE) throw new Unknowable(OPTIMISED_OUT);
  return chosen;
}
