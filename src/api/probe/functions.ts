/** The names that `sonde probe -F` lists. */
import { demangle } from "../../binary/demangle.ts";
import type { Scope } from "../../model/request.ts";
import { parseFilter } from "../../syntax/filter.ts";
import { isMarker } from "../../target/kernel/symbols.ts";
import { parsed } from "./failure.ts";
import { type ProbeContext, ProbeSubjects } from "./subject.ts";

export function listFunctions(
  scope: Scope,
  context: ProbeContext & { readonly filter?: string; readonly demangle: boolean },
): string[] {
  const passes = parsed(parseFilter, context.filter ?? "!_*");
  const { binary } = new ProbeSubjects(context).open(scope);
  const names = binary.symbols
    .all()
    .filter(({ kind, name }) => (kind === "function" || kind === "ifunc") && (scope.kind === "file" || !isMarker(name)))
    .map(({ name }) => (context.demangle ? demangle(name) : name));
  return [...new Set(names.filter(passes))].sort();
}
