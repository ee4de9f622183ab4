/** The parameters and local variables that are in scope at an instruction. */
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";

function isParameter(die: Die): boolean {
  return die.tag === Tag.formal_parameter;
}

/** A block without code of its own holds wherever its parent does. */
function declaredIn(scope: Die, abstract = false): Die[] {
  return scope.children.flatMap((child) => {
    if (isParameter(child) || child.tag === Tag.variable || child.tag === Tag.constant) return [child];
    const codeless = child.tag === Tag.lexical_block && !abstract && !child.has(At.low_pc) && !child.has(At.ranges);
    return child.tag === Tag.GNU_formal_parameter_pack || (codeless && scope.ranges.length > 0)
      ? declaredIn(child)
      : [];
  });
}

/** rustc declares a variable again for each way in which its function was inlined. */
function variablesOf(scope: Die): Die[] {
  const all = withDropped(scope);
  if (scope.unit.language !== "rust") return all;
  const twins = (die: Die): Die[] => all.filter((one) => one.name === die.name && one.declLine === die.declLine);
  const isKept = (die: Die): boolean => die.has(At.location) || die.has(At.const_value);
  return all.filter((die) => !die.name || die === (twins(die).find(isKept) ?? twins(die)[0]));
}

/** In the order of the source, with those that this copy of the code dropped. */
function withDropped(scope: Die): Die[] {
  const own = declaredIn(scope);
  if (scope.origin === scope) return own;
  const copies = new Map(own.map((die) => [die.origin, die]));
  const origins = declaredIn(scope.origin, true);
  // With link-time optimisation, the copy of a builtin may take its parameters from another unit's origin.
  const strays = own.filter((die) => die.name && !origins.includes(die.origin));
  const all = origins.map(
    (die) =>
      copies.get(die.origin) ??
      (die.parent === scope.origin ? strays.find(({ name }) => name === die.name) : undefined) ??
      die,
  );
  const extra = own.filter((die) => !all.includes(die));
  // gcc does not tie the parameters of a pack to their origins.
  const replaced = (die: Die): boolean =>
    die.parent?.tag === Tag.GNU_formal_parameter_pack && !own.includes(die) && extra.some(isParameter);
  return [...all.filter((die) => !replaced(die)), ...extra];
}

/** Go lists a function's results among its parameters. */
function isResult(die: Die): boolean {
  return (
    isParameter(die) &&
    die.unit.language === "go" &&
    (die.flag(At.variable_parameter) || die.number(At.variable_parameter) === 1)
  );
}

export function parametersOf(func: Die): Die[] {
  return variablesOf(func).filter((die) => isParameter(die) && !isResult(die));
}

export function resultsOf(func: Die): Die[] {
  // It lists them twice in a function that defers a call.
  const results = variablesOf(func).filter(isResult);
  return results.filter((die, index) => results.findIndex(({ name }) => name === die.name) === index);
}

/** Outermost first, so that a later one hides an earlier one of its name. */
export function localsAt(func: Die, address: Address): Die[] {
  const locals: Die[] = [];
  const holds = (child: Die): boolean => child.tag === Tag.lexical_block && child.contains(address);
  for (let scope: Die | undefined = func; scope; scope = scope.children.find(holds)) {
    locals.push(
      ...variablesOf(scope).filter((die) => (!isParameter(die) || isResult(die)) && !die.flag(At.declaration)),
    );
  }
  return func.unit.language === "go" ? withoutLaterTwins(locals, address) : locals;
}

/** Go gives an inlined copy no blocks, so a variable would hide another of its name before it is declared. */
function withoutLaterTwins(locals: readonly Die[], address: Address): Die[] {
  const isLater = (die: Die): boolean => (die.declLine ?? 0) > (die.unit.dwarf.lineAt(address)?.line ?? Infinity);
  const hasTwin = (die: Die): boolean => locals.some((one) => one !== die && one.name === die.name && !isLater(one));
  return locals.filter((die) => !(hasTwin(die) && isLater(die)));
}

/** The function whose machine code holds a scope. */
export function subprogramOf(scope: Die): Die | undefined {
  let die: Die | undefined = scope;
  while (die && die.tag !== Tag.subprogram) die = die.parent;
  return die;
}
