/** What can be named at an event that exists already: its fields. */

import { binary, given, load } from "../../model/expression.ts";
import type { Field } from "../../model/payload.ts";
import type { ValueSpec } from "../../model/probe.ts";
import type { ValueType } from "../../model/types.ts";
import { cast } from "../values/cast.ts";
import { absent, inMemory, inWord, type Operand, UnknownValue } from "../values/operand.ts";
import { operandOf } from "../values/resolve.ts";
import type { ValueScope, Variable } from "../values/scope.ts";
import { CHAR, pointerTo, RAW_WORD, type SourceType } from "../values/source-type.ts";

/** Finds a type by its spelling, such as `struct file *`. */
export type TypeFinder = (spelling: string) => SourceType | undefined;

function sourceTypeOf(type: ValueType): SourceType {
  const { size, name = type.kind } = type;
  if (type.kind === "int" || type.kind === "bool") return { ...type, name };
  if (type.kind === "chars") return { kind: "array", size, name, element: CHAR, count: size };
  if (type.kind === "array") {
    return { kind: "array", size, name, element: sourceTypeOf(type.element), count: size / type.element.size };
  }
  return { kind: "shown", size, name, shown: type };
}

/** A `__data_loc` word holds where the data is in the record, then its length in bytes. */
function located(offset: number, element: ValueType | undefined): Operand {
  const half = (at: number) => load(binary("add", given("context"), offset + at), 2, "kernel");
  const start = binary("add", given("context"), half(0));
  if (!element) return { type: pointerTo(CHAR), location: inWord(start) };
  const parts = [start, binary("add", start, half(2))].map((word, index) => ({ at: index * 64, width: 64, word }));
  const extent = { kind: "end", offset: 8 } as const;
  const shown: ValueType = { kind: "sequence", size: 16, pointer: 0, extent, element, space: "kernel" };
  return { type: { kind: "shown", size: shown.size, name: "array", shown }, location: { kind: "parts", parts } };
}

function fieldOperand({ type, offset }: Field, isSyscall: boolean, find: TypeFinder): Operand {
  if (type.kind === "absent") return { type: RAW_WORD, location: absent(type.reason) };
  if (type.kind === "dataLoc") return located(offset, type.element);
  const location = inMemory(binary("add", given("context"), offset), "kernel");
  const declared = type.name === undefined ? undefined : find(type.name);
  // A system call's arguments are all recorded as unsigned words, whatever their types.
  if (!declared || declared.size === 0 || (isSyscall ? declared.size > type.size : declared.size !== type.size)) {
    return { type: sourceTypeOf(type), location };
  }
  return { type: isSyscall && declared.kind === "pointer" ? { ...declared, space: "user" } : declared, location };
}

export function tracepointScope(name: string, fields: readonly Field[], find: TypeFinder): ValueScope {
  const isSyscall = name.startsWith("syscalls:");
  // The kernel adds `__NAME_val` copies of a system call's strings, but not to the record that BPF is given.
  const variables = fields
    .filter((field) => !(isSyscall && field.type.kind === "dataLoc"))
    .map(
      (field): Variable => ({ name: field.name, parameter: true, operand: () => fieldOperand(field, isSyscall, find) }),
    );
  const none = (): never => {
    throw new UnknownValue(`${name} is a tracepoint, which has only its fields`);
  };
  const always = { machine: "x86-64", space: "kernel", isReturn: false, global: () => undefined } as const;
  return { ...always, name, variables: () => variables, argument: none, result: none };
}

/** The scope of one site of a probe event. Its fields are its fetch arguments, which are read in `base`. */
export function fetchScope(
  name: string,
  base: ValueScope,
  fetches: readonly ValueSpec[],
  fileAddress: ValueScope["fileAddress"],
): ValueScope {
  const bare: ValueScope = {
    ...{ name, machine: base.machine, space: base.space, isReturn: base.isReturn, fileAddress },
    variables: () => [],
    global: (wanted) =>
      base
        .variables()
        .find((one) => one.name === wanted)
        ?.operand() ?? base.global(wanted),
    argument: (position) => base.argument(position),
    result: () => base.result(),
  };
  const variables = fetches.map(({ name, text, value, type }): Variable => {
    const operand = (): Operand => {
      // The kernel reads a word as its TYPE says, and converts nothing.
      const found = operandOf(bare, value);
      const raw: Operand = found.type.kind === "shown" ? found : { ...found, type: RAW_WORD, untyped: true };
      return type ? cast(raw, type, text, base.space) : raw;
    };
    return { name: name ?? text, parameter: true, operand };
  });
  return { ...bare, variables: () => variables };
}
