/** From a parsed VALUE, in the scope of one site, to the plan's `Value`s. */

import { registerNumber, registersOf } from "../../arch/registers.ts";
import { SondeError } from "../../model/errors.ts";
import { binary, constant, type Expr, given, register, type Space, walk } from "../../model/expression.ts";
import { didYouMean, nearest } from "../../model/nearest.ts";
import type { Value } from "../../model/plan.ts";
import type { SpecialValue, ValueNode, ValueSpec } from "../../model/probe.ts";
import { addressOf, atSite, dereference, item, listed, member, pointedTo, shownAs } from "./access.ts";
import { cast } from "./cast.ts";
import { pathToMember } from "./members.ts";
import {
  absent,
  advance,
  inBytes,
  inMemory,
  inWord,
  type Operand,
  UnknownValue,
  whyAbsent,
  wordOf,
} from "./operand.ts";
import { placed } from "./place.ts";
import type { ValueScope, Variable } from "./scope.ts";
import { RAW_WORD, type SourceType } from "./source-type.ts";

/** `$params` and `$vars` give any number of values. Throws `UnknownValue` if the site has no such thing. */
export function resolveValue(scope: ValueScope, spec: ValueSpec): Value[] {
  const { value: node, text } = spec;
  if (node.kind === "special" && (node.name === "params" || node.name === "vars")) {
    if (scope.undescribed) throw unknownVariable(scope, text);
    const wanted = scope.variables().filter((one) => one.parameter || node.name === "vars");
    return wanted.map((variable) => placed(variable.name, variable.operand(), scope.space));
  }
  return [placed(spec.name ?? text, castOperand(scope, spec), spec.user ? "user" : scope.space)];
}

/** One VALUE, with its `:TYPE` and `@user` applied. */
export function castOperand(scope: ValueScope, { value: node, text, type, user }: ValueSpec): Operand {
  const space = user ? "user" : scope.space;
  const own = operandOf(scope, node);
  // A value that is itself a pointer is the last one, and lies in the site's memory.
  const found = user && own.type.kind !== "pointer" ? operandOf(scope, node, space) : own;
  return type ? cast(found, type, text, space) : found;
}

/** Whether a site with these values needs a `Site.call`. */
export function usesEntry(values: readonly Value[]): boolean {
  let found = false;
  const look = (expr: Expr): void =>
    walk(expr, (node) => {
      found ||= node.op === "entry";
      return !found;
    });
  for (const { place } of values) {
    if (place.kind === "memory") look(place.address);
    else for (const piece of place.pieces) look(piece.value);
  }
  return found;
}

const SIGNED_WORD: SourceType = { kind: "int", size: 8, signed: true, name: "s64" };

function raw(location: Operand["location"]): Operand {
  return { type: RAW_WORD, location, untyped: true };
}

function characters(count: number): SourceType {
  return { kind: "shown", size: count, name: "string", shown: { kind: "chars", size: count, name: "string" } };
}

/** How a node is called in messages. */
function spell(node: ValueNode): string {
  if (node.kind === "variable") return node.name;
  if (node.kind === "special") return `$${node.name}`;
  if (node.kind === "argument") return `$arg${node.index}`;
  if (node.kind === "register") return `%${node.name}`;
  if (node.kind === "immediate") return `${node.value}`;
  if (node.kind === "member") return `${spell(node.base)}${node.arrow ? "->" : "."}${node.name}`;
  if (node.kind === "index") return `${spell(node.base)}[${spell(node.index)}]`;
  if (node.kind === "dereference") return `*${spell(node.base)}`;
  if (node.kind === "whole") return node.spec.name ?? node.spec.text;
  if (node.kind === "supplied") return node.like ? spell(node.like) : "i";
  return "the value";
}

/** `last` is the space of the last pointer that is followed. */
export function operandOf(scope: ValueScope, node: ValueNode, last: Space = scope.space): Operand {
  const { stackPointer } = registersOf(scope.machine);
  switch (node.kind) {
    case "variable":
      return variable(scope, node.name);
    case "register":
      return raw(inWord(register(registerNamed(scope, node.name))));
    case "argument":
      return scope.argument(node.index);
    case "stackSlot":
      return raw(inMemory(binary("add", register(stackPointer), node.index * 8), scope.space));
    case "special":
      return special(scope, node.name);
    case "symbol": {
      const found = scope.global(node.name);
      if (!found) throw new UnknownValue(`there is no global ${node.name} at ${scope.name}`);
      const { location } = found;
      const unproven = location.kind === "memory" ? inMemory(location.address, last) : location;
      return raw(advance(unproven, node.offset));
    }
    case "absolute":
      return raw(inMemory(constant(node.address), last));
    case "fileOffset": {
      const address = scope.fileAddress?.(node.offset);
      if (!address) throw new UnknownValue(`offset 0x${node.offset.toString(16)} is in no loaded part of a file`);
      return raw(inMemory(address, last));
    }
    case "immediate":
      return {
        type: { kind: "int", size: 8, signed: node.value < 0n, name: "s64" },
        location: inWord(constant(node.value)),
      };
    case "immediateText": {
      const bytes = Buffer.from(`${node.value}\0`);
      return { type: characters(bytes.length), location: inBytes(bytes) };
    }
    case "fetch": {
      const base = operandOf(scope, node.base);
      const target = pointedTo(base, 0, RAW_WORD, node.user ? "user" : last);
      return { ...raw(advance(target.location, node.offset)), atEntry: target.atEntry };
    }
    case "member":
      return packaged(scope, node) ?? member(baseOf(scope, node, last), node.name, node.arrow, spell(node.base), last);
    case "index":
      return indexed(scope, node, last);
    case "dereference":
      return dereference(operandOf(scope, node.base), spell(node.base), last);
    case "addressOf":
      return addressOf(operandOf(scope, node.base), spell(node.base), scope.space);
    case "whole":
      return castOperand(scope, node.spec);
    case "supplied": {
      const type = node.like ? shownAs(operandOf(scope, node.like), scope.space).type : SIGNED_WORD;
      return { type, location: inWord({ op: "variable", id: node.id }) };
    }
  }
}

/** In `p->a.b`, the last pointer is followed before the last step. */
function baseOf(scope: ValueScope, { base }: { readonly base: ValueNode }, last: Space): Operand {
  const operand = operandOf(scope, base);
  return last === scope.space || operand.type.kind === "pointer" ? operand : operandOf(scope, base, last);
}

function indexed(scope: ValueScope, node: ValueNode & { kind: "index" }, last: Space): Operand {
  const base = baseOf(scope, node, last);
  const index = shownAs(operandOf(scope, node.index), scope.space);
  if (index.type.kind !== "int" && index.type.kind !== "enum") {
    throw new UnknownValue(`the index ${spell(node.index)} is ${index.type.name}, which is no integer`);
  }
  const word = wordOf(index);
  const found = item(base, word ? atSite(index, word) : constant(0), spell(node.base), last);
  return word ? found : { ...found, location: absent(`its index is absent: ${whyAbsent(index.location)}`) };
}

/** Go's `main.count` is one name, unless there is a variable `main`. */
function packaged(scope: ValueScope, { base, name, arrow }: ValueNode & { kind: "member" }): Operand | undefined {
  if (arrow || base.kind !== "variable" || local(scope, base.name)) return undefined;
  return scope.global(`${base.name}.${name}`);
}

function local(scope: ValueScope, name: string): Variable | undefined {
  return scope.variables().find((one) => one.name === name);
}

/** In a method, a member goes by its bare name. */
function memberOfThis(scope: ValueScope, name: string): Operand | undefined {
  const self = local(scope, "this")?.operand();
  const type = self?.type.kind === "pointer" ? self.type.target() : undefined;
  return self && type?.kind === "struct" && pathToMember(type, name)
    ? member(self, name, true, "this", scope.space)
    : undefined;
}

function variable(scope: ValueScope, name: string): Operand {
  const found = local(scope, name)?.operand() ?? memberOfThis(scope, name) ?? scope.global(name);
  if (!found) throw unknownVariable(scope, name);
  return found;
}

function unknownVariable(scope: ValueScope, name: string): UnknownValue {
  const { undescribed } = scope;
  if (undescribed) {
    // The advice asks the package manager, and a glob may drop this error unread.
    const error = new UnknownValue(`cannot find ${name} in ${scope.name}: ${undescribed.cause}`);
    return Object.defineProperty(error, "next", { get: () => undescribed.next });
  }
  const names = scope.variables().map((one) => one.name);
  const near = nearest(name, names);
  const guess = near.length > 0 ? `${didYouMean(near)} ` : "";
  const where = scope.isReturn ? `the return of ${scope.name}, where locals are gone` : scope.name;
  return new UnknownValue(`there is no variable ${name} at ${where}`, `${guess}In scope there: ${listed(names)}.`);
}

function registerNamed(scope: ValueScope, name: string): number {
  const number = registerNumber(scope.machine, name);
  if (number !== undefined) return number;
  const names = [...registersOf(scope.machine).names.values()].map((one) => `%${one}`);
  throw new SondeError(`${scope.machine} has no register %${name}`, `Its registers are ${listed(names)}.`);
}

function special(scope: ValueScope, name: SpecialValue): Operand {
  if ((name === "retval" || name === "duration") && !scope.isReturn) {
    throw new UnknownValue(`$${name} exists only at a return`, `Probe ${scope.name}%return.`);
  }
  switch (name) {
    case "retval":
      return scope.result();
    case "duration":
      return { type: { kind: "int", size: 8, signed: false, name: "u64" }, location: inWord(given(name)) };
    case "pid":
    case "tid":
      return { type: { kind: "int", size: 4, signed: true, name: "pid_t" }, location: inWord(given(name)) };
    case "comm": {
      const parts = [given("comm0"), given("comm1")].map((word, index) => ({ at: index * 64, width: 64, word }));
      return { type: characters(16), location: { kind: "parts", parts } };
    }
    case "stack":
      return raw(inWord(register(registersOf(scope.machine).stackPointer)));
    case "params":
    case "vars":
      throw new SondeError(`$${name} stands only by itself`);
  }
}
