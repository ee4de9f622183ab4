/** Finds a struct's members by name, through its anonymous members and base classes. */
import type { SourceMember, SourceStruct, SourceType } from "./source-type.ts";

/** Damaged debug information can make a struct its own base. */
export const NESTING_LIMIT = 24;

function isSeeThrough(member: SourceMember): member is SourceMember & { readonly type: SourceStruct } {
  return (member.base === true || member.name === "") && member.type.kind === "struct";
}

/** The members that lead to the one named, outermost first. A nearer one hides those of bases. */
export function pathToMember(struct: SourceStruct, name: string, depth = 0): SourceMember[] | undefined {
  const members = struct.members();
  const own = members.find((member) => member.name === name && !member.base);
  if (own) return [own];
  if (depth > NESTING_LIMIT) return undefined;
  for (const holder of members.filter(isSeeThrough)) {
    const rest = pathToMember(holder.type, name, depth + 1);
    if (rest) return [holder, ...rest];
  }
  const base = members.find((member) => member.name === name);
  return base && [base];
}

export function memberNames(struct: SourceStruct, depth = 0): string[] {
  if (depth > NESTING_LIMIT) return [];
  return struct.members().flatMap((one) => (isSeeThrough(one) ? memberNames(one.type, depth + 1) : [one.name]));
}

/** What a case of a Rust enum stands for: its field if it has only one, without a name, as in `Some(3)`. */
export function heldByCase(member: SourceMember): SourceMember {
  const [only, other] = member.type.kind === "struct" ? member.type.members() : [];
  return only?.name === "0" && !other ? { ...only, name: member.name, offset: member.offset + only.offset } : member;
}

export interface Found {
  readonly offset: number;
  readonly type: SourceType;
}

/** The member that these names lead to, each inside the one before. */
export function memberAt(type: SourceType, ...names: string[]): Found | undefined {
  let found: Found = { offset: 0, type };
  for (const name of names) {
    const path = found.type.kind === "struct" ? pathToMember(found.type, name) : undefined;
    if (!path) return undefined;
    for (const member of path) found = { offset: found.offset + member.offset, type: member.type };
  }
  return found;
}

/** The pointers that a library keeps inside layers of wrappers, whose names change between versions. */
export function pointersWithin(found: Found | undefined, depth = 0): Found[] {
  if (found?.type.kind === "pointer") return [found];
  if (found?.type.kind !== "struct" || depth > NESTING_LIMIT) return [];
  return found.type
    .members()
    .flatMap((member) => pointersWithin({ offset: found.offset + member.offset, type: member.type }, depth + 1));
}

/** Equal for the descriptions that several units have of one type, and not for two types that only share a name. */
export function identityOf(type: SourceType, depth = 0): string {
  if (depth > NESTING_LIMIT) return "";
  if (type.kind === "pointer") return `${identityOf(type.target(), depth + 1)} *`;
  if (type.kind === "array") return `${identityOf(type.element, depth + 1)} [${type.count}]`;
  if (type.kind !== "struct") return `${type.name} ${type.kind} ${type.size}`;
  const layout = type.members().map(({ name, offset, type: own }) => `${name} ${offset} ${own.name} ${own.size}`);
  return `${type.qualifiedName?.() ?? type.name} ${type.size} ${layout}`;
}
