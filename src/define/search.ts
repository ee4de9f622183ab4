/** Looks for a point that has no `-x` in the program, and then in its libraries. */
import type { Binary } from "../binary/binary.ts";
import { At } from "../binary/dwarf/constants.ts";
import type { Point } from "../model/probe.ts";
import { instancesOf, locate } from "./locate.ts";
import type { Found } from "./plan.ts";
import type { Located } from "./spot.ts";
import { fileSubject } from "./subject.ts";

/**
 * Libraries' symbols are asked before their debug information, which is slow to open. That also puts the function that
 * callers are linked to before a namesake that is private to an earlier library.
 * @param libraries can be gone through more than once
 * @param deep whether to ask libraries' debug information too
 */
export function searchFiles(program: Binary, libraries: Iterable<Binary>, point: Point, deep: boolean): Found[] {
  const inFile = (binary: Binary): Found[] => {
    const located = locate(binary, point);
    return located ? [{ subject: fileSubject(binary), located }] : [];
  };
  const firstLibrary = (worthAsking: (library: Binary) => boolean): Found[] => {
    for (const library of libraries) {
      const found = worthAsking(library) ? inFile(library) : [];
      if (found.length > 0) return found;
    }
    return [];
  };
  if (deep) return point.kind === "address" ? [] : firstLibrary(() => true);
  const own = inFile(program);
  if (point.kind === "marker" && own.length === 0) return firstLibrary(() => true);
  if (point.kind !== "function" || (own[0] && !isOnlyFromHeader(program, own[0].located, point))) return own;
  const symbolsOf = (library: Binary) => instancesOf(library, { ...point, source: undefined }, true).instances;
  const exported = firstLibrary((library) => symbolsOf(library).some(({ symbol }) => symbol?.exported));
  if (own.length === 0)
    return exported.length > 0 ? exported : firstLibrary((library) => symbolsOf(library).length > 0);
  return exported.length > 0 ? [...own.flatMap(withoutWrappers), ...exported] : own;
}

/** Whether the program has only inlined copies of a function, whose body may be a library's. */
function isOnlyFromHeader(program: Binary, { spots, glob }: Located, point: Point & { kind: "function" }): boolean {
  if (glob || !spots.every(({ inlined, die }) => inlined && die?.flag(At.external))) return false;
  return spots.length > 0 || instancesOf(program, point).instances.every(({ die }) => die?.flag(At.external));
}

/** A header's wrapper, such as those of _FORTIFY_SOURCE, goes on to call the library's function. */
function withoutWrappers({ subject, located }: Found): Found[] {
  const spots = located.spots.filter(({ die }) => !die?.flag(At.artificial));
  return spots.length > 0 || located.skipped.length > 0 ? [{ subject, located: { ...located, spots } }] : [];
}
