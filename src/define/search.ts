/** Looks for a point that has no `-x` in the program, and then in its libraries. */
import type { Binary } from "../binary/binary.ts";
import { At } from "../binary/dwarf/constants.ts";
import type { FunctionPoint, Point } from "../model/probe.ts";
import { instancesOf, locate } from "./locate.ts";
import type { Found } from "./plan.ts";
import { fileSubject } from "./subject.ts";

/**
 * A whole name comes before the end of a longer one, so `write` is the C library's and not `std::ostream::write`.
 * Libraries' symbols are asked before their debug information, which is slow to open.
 * @param libraries can be gone through more than once
 */
export function searchFiles(program: Binary, libraries: Iterable<Binary>, point: Point): Found[] {
  if (point.kind === "address") return inFirst([program], point);
  if (point.kind !== "function") return orElse(inFirst([program], point), () => inFirst(libraries, point));
  const whole = { ...point, name: `::${point.name}`, ...(point.glob && { glob: `::${point.glob}` }) };
  for (const form of point.name.startsWith("::") ? [point] : [whole, point]) {
    const own = inFirst([program], form);
    if (own.length > 0 && !isOnlyFromHeader(program, own[0]!, form)) return own;
    const exported = inFirst(libraries, form, (library) => symbolsOf(library, form).some((one) => one?.exported));
    if (exported.length > 0) return [...own.flatMap(withoutWrappers), ...exported];
    if (own.length > 0) return own;
  }
  const hasSymbol = (library: Binary) => symbolsOf(library, point).length > 0;
  return orElse(inFirst(libraries, point, hasSymbol), () => inFirst(libraries, point));
}

function orElse(found: Found[], next: () => Found[]): Found[] {
  return found.length > 0 ? found : next();
}

function inFirst(files: Iterable<Binary>, point: Point, worthAsking?: (file: Binary) => boolean): Found[] {
  for (const file of files) {
    const located = worthAsking?.(file) === false ? undefined : locate(file, point);
    if (located) return [{ subject: fileSubject(file), located }];
  }
  return [];
}

function symbolsOf(library: Binary, point: FunctionPoint) {
  return instancesOf(library, { ...point, source: undefined }, true).instances.map(({ symbol }) => symbol);
}

/** Whether the program has only inlined copies of a function, whose body may be a library's. */
function isOnlyFromHeader(program: Binary, { located }: Found, point: FunctionPoint): boolean {
  if (located.glob || !located.spots.every(({ inlined, die }) => inlined && die?.flag(At.external))) return false;
  // A namesake of the program's own, such as one that link-time optimisation inlined everywhere, is not from a header.
  const fromHeader = (file = "") => !/\.(?:c|cc|cpp|cxx|rs|go)$/.test(file);
  return instancesOf(program, point).instances.every(({ die }) => die?.flag(At.external) && fromHeader(die.declFile));
}

/** A header's wrapper, such as those of _FORTIFY_SOURCE, goes on to call the library's function. */
function withoutWrappers({ subject, located }: Found): Found[] {
  const spots = located.spots.filter(({ die }) => !die?.flag(At.artificial));
  return spots.length > 0 || located.skipped.length > 0 ? [{ subject, located: { ...located, spots } }] : [];
}
