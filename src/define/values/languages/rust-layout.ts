/** Which values rustc keeps as one scalar or a pair, since that decides how they are passed and returned. */
import type { Leaf, Shape } from "../../../arch/conventions/convention.ts";
import { NESTING_LIMIT } from "../members.ts";
import type { SourceStruct, SourceType } from "../source-type.ts";

/** The first minor versions that do so. */
const Since = {
  /** An enum whose cases hold a pointer and an integer, or integers of different signs, is a pair. */
  mixedPairs: 78,
  /** A pair of more than 16 bytes is returned through memory. */
  largePairsInMemory: 84,
} as const;

type Scalar = Leaf & { readonly sort: "signed" | "unsigned" | "pointer" };

function scalarOf(type: SourceType, offset: number): Scalar {
  const sort = type.kind === "pointer" ? "pointer" : "signed" in type && type.signed ? "signed" : "unsigned";
  return { offset, size: type.size, kind: type.kind === "float" ? "float" : "integer", sort };
}

export function rustShape(type: SourceStruct): Shape {
  const leaves = rustScalars(type, 0, 0);
  const whole = { size: type.size, alignment: type.alignment ?? 8 };
  if (!leaves) return { ...whole, aggregate: true };
  return { ...whole, leaves, ...((type.rustc ?? Infinity) < Since.largePairsInMemory && { neverInMemory: true }) };
}

/** The one or two scalars that rustc keeps a value as, if it does. */
function rustScalars(type: SourceType, offset: number, depth: number): Scalar[] | undefined {
  if (type.size === 0) return [];
  if (type.kind === "array" || depth > NESTING_LIMIT) return undefined;
  if (type.kind !== "struct") return [scalarOf(type, offset)];
  if (type.variants?.()) return rustEnumScalars(type, offset, depth);
  const fields = type.members().filter((member) => member.type.size > 0);
  const each = fields.map((member) => rustScalars(member.type, offset + member.offset, depth + 1));
  if (fields.length <= 1) return each[0] ?? (fields.length === 0 ? [] : undefined);
  if (type.union || fields.length > 2 || each.some((leaves) => leaves?.length !== 1)) return undefined;
  return each.flatMap((leaves) => leaves ?? []).sort((a, b) => a.offset - b.offset);
}

function rustEnumScalars(type: SourceStruct, offset: number, depth: number): Scalar[] | undefined {
  const { tag, cases } = type.variants!()!;
  const each = cases.map(({ member }) => rustScalars(member.type, offset + member.offset, depth + 1));
  if (each.includes(undefined)) return undefined;
  const filled = each.filter((leaves) => leaves !== undefined).filter((leaves) => leaves.length > 0);
  const [first = []] = filled;
  // The case without a tag of its own holds the others' tags among the values that it cannot have.
  const hasNiche = cases.some((one) => one.tag === undefined);
  const isStrict = !hasNiche && (type.rustc ?? Infinity) < Since.mixedPairs;
  const keyOf = (leaves: Scalar[]): string =>
    leaves.map((one) => [one.offset, one.size, one.kind, isStrict && one.sort]).join();
  if (filled.some((leaves) => keyOf(leaves) !== keyOf(first))) return undefined;
  if (!tag || hasNiche) {
    const end = Math.max(...first.map((leaf) => leaf.offset + leaf.size));
    return filled.length <= 1 || end - offset === type.size ? first : undefined;
  }
  return first.length > 1 ? undefined : [scalarOf(tag.type, offset + tag.offset), ...first];
}
