/** What can be named at a site in a file: from its DWARF, its markers' notes, or only its symbols. */
import { At, Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import { formatAddress } from "../../model/address.ts";
import { parameterLocations, resultLocations, type Signature } from "./convention.ts";
import { FunctionAtSite } from "./dwarf/function.ts";
import { hasUnlistedParameters, UNLISTED } from "./dwarf/go.ts";
import { isSingle } from "./dwarf/location-lists.ts";
import { resultOf } from "./dwarf/result.ts";
import { declaredType, signatureOf } from "./dwarf/signature.ts";
import { SiteFrame } from "./dwarf/site-frame.ts";
import { localsAt, subprogramOf } from "./dwarf/visible.ts";
import { findEnumerator, findGlobal } from "./globals.ts";
import { markerArguments } from "./marker.ts";
import { absent, bitsOf, inWord, type Operand, UnknownValue } from "./operand.ts";
import type { ValueScope, Variable } from "./scope.ts";
import type { ValueSite } from "./site.ts";
import { RAW_WORD } from "./source-type.ts";

const MOST_ARGUMENTS = 64;

function isStatic(die: Die): boolean {
  const list = die.locations(At.location) ?? die.origin.locations(At.location);
  return (
    isSingle(list) &&
    list![0]!.operations.every(({ op }) => op === "addr" || op === "const" || op === "form_tls_address")
  );
}

/** Names that the compiler made up: Go's `~r0` and `.dict`, C's `__func__`. */
function isMadeUp(die: Die): boolean {
  return /^(&?[~.]|_$|__func__$|__(PRETTY_)?FUNCTION__$|__vla_expr)/.test(die.name ?? "_");
}

function variablesOf(func: FunctionAtSite, site: ValueSite): Variable[] {
  const named = new Map<string, Variable>();
  const add = (die: Die, name: string, parameter: boolean): void =>
    void named.set(name, { name, parameter, operand: () => func.variable(die), type: () => declaredType(die) });
  const nameOf = (die: Die): string => die.name!.replace(/^&/, "");
  for (const die of func.parameters.filter((one) => !isMadeUp(one))) {
    // The parameters of a pack share a name.
    let name = nameOf(die);
    for (let count = 1; named.has(name); count++) name = `${nameOf(die)}#${count}`;
    add(die, name, true);
  }
  for (const die of localsAt(func.die, site.address).filter((one) => !isMadeUp(one))) {
    const hidesParameter = site.kind !== "point" && named.get(nameOf(die))?.parameter;
    if (!hidesParameter && (site.kind !== "return" || isStatic(die))) add(die, nameOf(die), false);
  }
  return [...named.values()];
}

/** The Nth argument, taking each that nothing describes to be a word. */
function rawArgument(frame: SiteFrame, known: Signature, position: number): Operand {
  const { binary, kind, noCall } = frame.site;
  const words = Array.from({ length: position - known.parameters.length }, () => RAW_WORD);
  const signature = { ...known, parameters: [...known.parameters, ...words] };
  const location = parameterLocations(binary.machine, signature, frame.space)[position - 1]!;
  const word = bitsOf(location, 0, 64);
  const raw = { type: RAW_WORD, untyped: true } as const;
  if (!word) return { ...raw, location };
  if (kind === "return") return { ...raw, location: inWord(word), atEntry: true };
  if (noCall && !frame.atEntry) return { ...raw, location: absent("it is known only at the function's entry") };
  return { ...raw, location: inWord(frame.fromEntry(word)) };
}

export function scopeAt(given: ValueSite): ValueScope {
  const { binary, address, marker } = given;
  // DWARF is opened only for a value that needs it.
  let found: { frame: SiteFrame; func: FunctionAtSite | undefined; variables?: Variable[] } | undefined;
  const described = (): NonNullable<typeof found> => {
    if (found) return found;
    const scopes = given.die
      ? [given.die]
      : (binary.dwarf?.scopesAt(address) ?? []).filter(({ tag }) => tag !== Tag.lexical_block);
    const die = given.kind === "point" ? scopes[0] : scopes.at(-1);
    const view =
      given.view ??
      (die && given.kind !== "point" ? (die.tag === Tag.subprogram ? 0 : die.number(At.GNU_entry_view)) : undefined);
    const frame = new SiteFrame({ ...given, view }, die && subprogramOf(die));
    found = { frame, func: die && die.unit.language !== "assembly" ? new FunctionAtSite(die, frame) : undefined };
    return found;
  };
  const name = given.function ?? formatAddress(address);
  const unknown: Signature = { parameters: [], results: [], language: binary.go ? "go" : "c" };
  const markerOperands = (): (() => Operand)[] =>
    markerArguments(new SiteFrame({ ...given, kind: "point" }, undefined), marker!);
  return {
    machine: binary.machine,
    space: given.kernel ? "kernel" : "user",
    name,
    isReturn: given.kind === "return",
    get undescribed() {
      if (marker || described().func?.isDescribed) return undefined;
      return {
        cause: `${binary.name} has no debug information for it`,
        // Naming the package takes other programs, and most callers ask only whether there is a cause.
        get next() {
          return `${binary.debugAdvice()}\nOr use $arg1, $arg2 and so on.`;
        },
      };
    },
    variables() {
      const state = described();
      state.variables ??= state.func ? variablesOf(state.func, given) : [];
      if (!marker) return state.variables;
      const own = markerOperands().map((operand, index) => ({ name: `$arg${index + 1}`, parameter: true, operand }));
      return [...own, ...state.variables.map((variable) => ({ ...variable, parameter: false }))];
    },
    global(global) {
      const { frame, func } = described();
      return findGlobal(frame, global, func?.die) ?? findEnumerator(binary, global, func?.die);
    },
    fileAddress(offset) {
      const linked = binary.elf.addressOfOffset(offset);
      return linked === undefined ? undefined : new SiteFrame(given, undefined).object.address(linked);
    },
    argument(position) {
      if (marker) {
        const all = markerOperands();
        if (position > all.length)
          throw new UnknownValue(`the marker ${marker.name} has ${all.length} arguments, so no $arg${position}`);
        return all[position - 1]!();
      }
      const { func, frame } = described();
      if (func && hasUnlistedParameters(binary, func.die)) return { type: RAW_WORD, location: absent(UNLISTED) };
      const parameter = func?.parameters.filter((die) => die.name !== ".dict")[position - 1];
      if (parameter) return func.passed(parameter);
      if (position > MOST_ARGUMENTS || (func && !func.takesMore)) {
        throw new UnknownValue(`${name} has ${func?.parameters.length ?? "fewer"} parameters, so no $arg${position}`);
      }
      return rawArgument(frame, func?.parameters.length ? signatureOf(func.die) : unknown, position);
    },
    result() {
      const { func, frame } = described();
      if (func?.isDescribed) return resultOf(func);
      const [location] = resultLocations(binary.machine, { ...unknown, results: [RAW_WORD] }, frame.space);
      return { type: RAW_WORD, location: location!, untyped: true };
    },
  };
}
