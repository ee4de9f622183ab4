/** Names with the namespaces, classes and functions that they are declared in. */
import { Tag } from "./constants.ts";
import type { Entry } from "./entry.ts";

const UNNAMED: Readonly<Record<number, string>> = {
  [Tag.namespace]: "(anonymous namespace)",
  [Tag.structure_type]: "{unnamed type}",
  [Tag.class_type]: "{unnamed type}",
  [Tag.union_type]: "{unnamed type}",
  [Tag.enumeration_type]: "{unnamed type}",
  [Tag.subprogram]: "{unnamed function}",
};

const SCOPE_LIMIT = 64;

/** A definition may sit anywhere; its declaration is in its scope. */
function scopeOf(entry: Entry): Entry | undefined {
  return entry.follow(({ basis }) => basis).parent;
}

export function qualifiedNameOf(entry: Entry): string | undefined {
  let { name } = entry;
  if (name === undefined) return undefined;
  for (let scope = scopeOf(entry), depth = 0; scope && depth < SCOPE_LIMIT; scope = scopeOf(scope), depth++) {
    const unnamed = UNNAMED[scope.tag];
    if (unnamed && scope.unit.language !== "c") name = `${scope.name ?? unnamed}::${name}`;
  }
  return name;
}
