/** Decides how a source type is shown: the finite `ValueType` that the probe fetches. */
import type { Space, WordSize } from "../../model/expression.ts";
import {
  absentType,
  ITEM_LIMIT,
  type Member,
  TEXT_LIMIT,
  VALUE_SIZE_LIMIT,
  type ValueType,
  type VariantCase,
} from "../../model/types.ts";
import type { Idiom } from "./languages/idiom.ts";
import { idiomOf, isCharacter, pointsToText } from "./languages/index.ts";
import { isRustReference } from "./languages/rust.ts";
import { heldByCase, NESTING_LIMIT } from "./members.ts";
import type { SourceArray, SourceMember, SourceStruct, SourceType, SourceVariants } from "./source-type.ts";

/** Each pointer that is followed is more code at the probe, and each sequence a loop. */
const LIMITS = { levels: 3, sequences: 2, pointers: 48, nodes: 4000 } as const;

const TOO_FAR = "it lies behind more pointers than one value follows; name it by itself";
const TOO_LARGE = `it lies beyond the first ${VALUE_SIZE_LIMIT} bytes of the value; name it by itself`;

interface Context {
  readonly space: Space;
  /** How many more levels of pointers, and of sequences among them, may be followed. */
  readonly levels: number;
  readonly sequences: number;
  readonly depth: number;
  /** How many bytes are left for this part of the value. */
  readonly room: number;
  /** Inside a union, nothing says that a pointer is one. */
  readonly inUnion?: true;
  readonly left: { pointers: number; nodes: number };
}

export function display(type: SourceType, space: Space, bits?: SourceMember["bits"]): ValueType {
  const { levels, sequences, pointers, nodes } = LIMITS;
  const context = { space, levels, sequences, depth: 0, room: VALUE_SIZE_LIMIT, left: { pointers, nodes } };
  return bits ? bitfield(type, bits) : show(type, context);
}

function bitfield(of: SourceType, bits: NonNullable<SourceMember["bits"]>): ValueType {
  const size = Math.ceil((bits.shift + bits.width) / 8);
  if (size > 8 || (of.kind !== "int" && of.kind !== "bool" && of.kind !== "enum")) {
    return absentType("it is a bitfield that spans more than 8 bytes");
  }
  return { kind: "bits", size, name: of.name, ...bits, of: of.kind === "int" ? { ...of, style: undefined } : of };
}

/** The context of what a pointer leads to, if it may be followed. */
function behind(context: Context, isSequence = false): Context | undefined {
  const sequences = context.sequences - Number(isSequence);
  if (context.inUnion || context.levels === 0 || sequences < 0 || context.left.pointers-- <= 0) return undefined;
  return { ...context, levels: context.levels - 1, sequences, room: VALUE_SIZE_LIMIT };
}

function show(type: SourceType, outer: Context): ValueType {
  if (outer.depth > NESTING_LIMIT || outer.left.nodes-- <= 0) return absentType("it is nested too deeply to show");
  const context = { ...outer, depth: outer.depth + 1 };
  const { name, size } = type;
  if (type.kind === "opaque") return absentType(type.reason);
  if (type.kind === "array") return array(type, context);
  if (type.kind === "struct") {
    const idiom = context.inUnion || size > context.room ? undefined : idiomOf(type);
    return idiom ? idiomatic(type, idiom, context) : struct(type, context);
  }
  if (size > context.room) return absentType(TOO_LARGE);
  if (type.kind === "shown") return type.shown;
  if (type.kind !== "pointer") return type;
  const space = type.space ?? context.space;
  if (type.reference || isRustReference(type)) return reference(type, 0, type.target(), 0, context);
  if (pointsToText(type) && behind(context)) {
    return { kind: "text", name, size, pointer: 0, extent: { kind: "terminated" }, space };
  }
  return { kind: "pointer", name, size };
}

/** A value that starts `offset` bytes into its storage: a variant whose only case is the default. */
function displaced(type: ValueType, offset: number): ValueType {
  if (offset === 0 || type.kind === "absent") return type;
  return { kind: "variant", size: offset + type.size, tag: { offset, size: 1, mask: 0 }, cases: [{ offset, type }] };
}

function reference(holder: SourceType, pointer: number, to: SourceType, skip: number, context: Context): ValueType {
  const { name, size } = holder;
  const inner = to.kind === "opaque" ? undefined : behind(context);
  if (!inner) return displaced({ kind: "pointer", name, size: 8 }, pointer);
  const target = displaced(show(to, { ...inner, room: inner.room - skip }), skip);
  return target.kind === "absent" ? target : { kind: "reference", name, size, pointer, target, space: context.space };
}

function idiomatic(type: SourceStruct, idiom: Idiom, context: Context): ValueType {
  const { name, size } = type;
  if (idiom.kind === "wrapper") return displaced(show(idiom.type, context), idiom.offset);
  if (idiom.kind === "optional") return variant(type, idiom.variants, context);
  if (idiom.kind === "owner") return reference(type, idiom.pointer, idiom.target, idiom.skip ?? 0, context);
  const inner = behind(context, idiom.kind === "sequence");
  if (!inner) return absentType(TOO_FAR);
  if (idiom.kind === "shown") return { ...idiom.shown, name };
  const holder = { name, size, pointer: idiom.pointer, extent: idiom.extent, space: context.space };
  if (idiom.kind === "text") return { kind: "text", ...holder };
  const element = item(idiom.element, inner);
  return element.kind === "absent" ? element : { kind: "sequence", ...holder, element };
}

/** An item's size is also the distance to the next one, so one that is shown shorter is padded. */
function item(type: SourceType, context: Context): ValueType {
  if (type.size > context.room) return absentType("its items are too large to show; name a member of one");
  if (type.size === 0 && type.kind !== "opaque") return absentType("its items have no size");
  const shown = show(type, context);
  if (shown.size === type.size || shown.kind === "absent") return shown;
  return {
    kind: "variant",
    size: type.size,
    tag: { offset: 0, size: 1, mask: 0 },
    cases: [{ offset: 0, type: shown }],
  };
}

function array({ name, element: of, count: declared }: SourceArray, context: Context): ValueType {
  if (declared === undefined) return absentType("its length is not known; give one, as in :u8[16]");
  const text = isCharacter(of);
  const count = Math.min(declared, text ? TEXT_LIMIT : ITEM_LIMIT, Math.floor(context.room / Math.max(1, of.size)));
  if (count <= 0 && declared > 0) return absentType(TOO_LARGE);
  const cut = count < declared ? ({ cut: true } as const) : {};
  if (text) return { kind: "chars", name, size: count, ...cut };
  // An array of things that hold pointers is a loop at the probe, as a sequence is.
  const inner = context.sequences > 0 ? { sequences: context.sequences - 1 } : { levels: 0 };
  const element = item(of, { ...context, ...inner });
  return element.kind === "absent" ? element : { kind: "array", name, size: count * of.size, element, count, ...cut };
}

function member(source: SourceMember, base: number, context: Context): Member {
  const offset = base + source.offset;
  const room = context.room - offset;
  const type = source.bits ? bitfield(source.type, source.bits) : show(source.type, { ...context, room });
  const fits = room >= type.size && offset >= 0;
  return { name: source.name, offset: fits ? offset : 0, type: fits ? type : absentType(TOO_LARGE) };
}

/** Anonymous members and bases are merged into their holder, and a hidden name is qualified. */
function members(type: SourceStruct, base: number, outer: Context): Member[] {
  if (outer.depth > NESTING_LIMIT) return [];
  const overlap = type.union && type.members().length > 1 ? ({ inUnion: true } as const) : {};
  const context = { ...outer, ...overlap, depth: outer.depth + 1 };
  const taken = new Set(type.members().map(({ name }) => name));
  return type.members().flatMap((source): Member[] => {
    if (source.name.startsWith("_vptr")) return [];
    if (source.virtual !== undefined) {
      return [{ name: source.name, offset: 0, type: absentType("it is a virtual base; name its members") }];
    }
    if (source.type.kind !== "struct" || !(source.base || source.name === "") || idiomOf(source.type)) {
      return source.name === "" ? [] : [member(source, base, context)];
    }
    return members(source.type, base + source.offset, context).map((inner) => {
      const name = taken.has(inner.name) ? `${source.name}::${inner.name}` : inner.name;
      taken.add(name);
      return { ...inner, name };
    });
  });
}

function struct(type: SourceStruct, context: Context): ValueType {
  const size = Math.max(0, Math.min(type.size, context.room));
  const variants = type.variants?.();
  if (variants) return size < type.size ? absentType(TOO_LARGE) : variant(type, variants, context);
  return { kind: "struct", name: type.name, size, members: members(type, 0, context) };
}

/** `None` shows as its name, `Some(3)` as `{ Some: 3 }`, and `Move { x }` as `{ Move: { x } }`. */
function variant({ name, size }: SourceStruct, { tag, cases: sources }: SourceVariants, context: Context): ValueType {
  if (size === 0) return { kind: "struct", name, size, members: [] };
  // The low word of a 128-bit tag tells its cases apart.
  const tagSize = Math.min(tag?.type.size ?? 1, 8) as WordSize;
  const cases = sources.map(({ tag: value, member: source }): VariantCase => {
    const label = { name: source.name, ...(value !== undefined && { tag: `${BigInt.asUintN(tagSize * 8, value)}` }) };
    const fields = source.type.kind === "struct" ? source.type.members() : [];
    if (fields.length === 0) return { ...label, offset: 0 };
    const { offset, type } = member(heldByCase(source), 0, context);
    return { ...label, offset, type };
  });
  return { kind: "variant", name, size, tag: { offset: tag?.offset ?? 0, size: tagSize }, cases };
}
