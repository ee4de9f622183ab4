/** Reduces a source type to what a calling convention looks at. */
import type { Leaf, Shape } from "../../arch/conventions/convention.ts";
import { rustShape } from "./languages/rust-layout.ts";
import { NESTING_LIMIT } from "./members.ts";
import type { SourceMember, SourceType } from "./source-type.ts";

/** Go, which has the most registers for values, can pass this many bytes in them. */
const REGISTER_BYTES = 256;

interface Gathered {
  readonly leaves: Leaf[];
  alignment: number;
  hasArray?: true;
  unknown?: true;
}

function gather(type: SourceType, offset: number, into: Gathered, depth: number): void {
  const { size } = type;
  if (depth > NESTING_LIMIT || (type.kind === "opaque" && !type.float) || into.leaves.length > 1 << 16) {
    into.unknown = true;
  } else if (type.kind === "struct") {
    into.alignment = Math.max(into.alignment, type.alignment ?? 1);
    for (const member of type.members()) {
      if (!member.bits) gather(member.type, offset + member.offset, into, depth + 1);
      else gatherBits(member, offset, into);
    }
  } else if (type.kind === "array" && !type.vector) {
    const { count = 0, element } = type;
    if (count > 1) into.hasArray = true;
    const wanted = size > REGISTER_BYTES || element.size === 0 ? Math.min(count, 1) : count;
    for (let index = 0; index < wanted; index++) gather(element, offset + index * element.size, into, depth + 1);
  } else if (size > 0) {
    const float =
      type.kind === "float" && size > 8 && !type.quad
        ? "x87"
        : type.kind === "float" || type.kind === "opaque"
          ? "float"
          : "integer";
    into.leaves.push({ offset, size, kind: type.kind === "array" ? "vector" : float });
    into.alignment = Math.max(into.alignment, size);
  }
}

function gatherBits({ offset, bits, type }: SourceMember, base: number, into: Gathered): void {
  const last = Math.floor((bits!.shift + bits!.width - 1) / 8);
  for (const byte of [0, last]) into.leaves.push({ offset: base + offset + byte, size: 1, kind: "integer" });
  into.alignment = Math.max(into.alignment, type.size);
}

/** Nothing if a part of the type is not known. */
export function shapeOf(type: SourceType): Shape | undefined {
  const { size } = type;
  const found: Gathered = { leaves: [], alignment: 1 };
  const byReference = type.kind === "struct" && type.passedByReference?.();
  if (byReference) return { size, alignment: 8, byReference };
  if (type.kind === "struct" && type.language === "rust") return rustShape(type);
  gather(type, 0, found, 0);
  if (found.unknown) return undefined;
  const packed = size % found.alignment !== 0 || found.leaves.some((leaf) => leaf.offset % leaf.size !== 0);
  return {
    size,
    alignment: packed ? 1 : found.alignment,
    hasArray: found.hasArray,
    ...(size <= REGISTER_BYTES && { leaves: found.leaves }),
    ...((type.kind === "struct" || type.kind === "array") && { aggregate: true }),
    ...(type.kind === "struct" && type.complex && { complex: true }),
  };
}
