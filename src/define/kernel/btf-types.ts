/** BTF's types as the source types that values are read by. */
import { type Btf, DEPTH_LIMIT, isAlias } from "../../binary/btf/btf.ts";
import type { BtfMember, BtfType } from "../../binary/btf/types.ts";
import { pointerTo, type SourceMember, type SourceType, VOID } from "../values/source-type.ts";

const opaque = (name: string, reason: string): SourceType => ({ kind: "opaque", size: 0, name, reason });

/** The type and each alias on the way to what it is made of, which comes last. */
function chainOf(btf: Btf, id: number): BtfType[] {
  const end = btf.resolve(id);
  const chain = [btf.type(id)];
  for (let type = chain[0]!; type !== end && isAlias(type); type = chain.at(-1)!) chain.push(btf.type(type.type));
  return chain;
}

function spell(btf: Btf, id: number, depth: number): string {
  const type = btf.type(id);
  if (depth > DEPTH_LIMIT) return "…";
  switch (type.kind) {
    case "pointer":
      return `${spell(btf, type.type, depth + 1)} *`.replace(/\* \*$/, "**");
    case "array":
      return `${spell(btf, type.element, depth + 1)}[${type.count || ""}]`;
    case "const":
    case "volatile": {
      const inner = spell(btf, type.type, depth + 1);
      return inner.endsWith("*") ? `${inner}${type.kind}` : `${type.kind} ${inner}`;
    }
    case "restrict":
    case "typeTag":
      return spell(btf, type.type, depth + 1);
    case "struct":
    case "union":
    case "enum":
      return `${type.kind} ${type.name || "{…}"}`;
    case "forward":
      return `${type.union ? "union" : "struct"} ${type.name}`;
    case "prototype":
      return `${spell(btf, type.result, depth + 1)} ()`;
    default:
      return type.name;
  }
}

function memberOf(btf: Btf, { name, type, bitOffset, bits }: BtfMember): SourceMember {
  const member = { name, offset: Math.floor(bitOffset / 8), type: sourceType(btf, type) };
  return bits === 0 ? member : { ...member, bits: { shift: bitOffset % 8, width: bits } };
}

export function sourceType(btf: Btf, id: number, depth = 0): SourceType {
  const type = btf.resolve(id);
  const name = spell(btf, id, 0);
  if (depth > DEPTH_LIMIT) return opaque(name, "its type is nested too deeply");
  switch (type.kind) {
    case "int": {
      if (type.bool) return { kind: "bool", size: type.size, name };
      const isText = type.name === "char";
      return { kind: "int", size: type.size, signed: type.signed, name, ...(isText && { style: "char" }) };
    }
    case "float":
      return { kind: "float", size: type.size, name };
    case "enum": {
      const names = Object.fromEntries(type.values.toReversed().map((one) => [`${one.value}`, one.name]));
      return { kind: "enum", size: type.size, signed: type.signed, name, names };
    }
    case "pointer": {
      const user = chainOf(btf, type.type).some((link) => link.kind === "typeTag" && link.name === "user");
      return {
        kind: "pointer",
        size: 8,
        name,
        target: () => sourceType(btf, type.type),
        ...(user && { space: "user" }),
      };
    }
    case "array": {
      const element = sourceType(btf, type.element, depth + 1);
      return {
        kind: "array",
        size: element.size * type.count,
        name,
        element,
        ...(type.count > 0 && { count: type.count }),
      };
    }
    case "struct":
    case "union": {
      let members: SourceMember[] | undefined;
      const read = (): SourceMember[] => (members ??= type.members.map((member) => memberOf(btf, member)));
      return { kind: "struct", size: type.size, name, members: read, ...(type.kind === "union" && { union: true }) };
    }
    case "forward": {
      const whole = btf.find(type.union ? "union" : "struct", type.name);
      return whole === undefined ? opaque(name, `BTF only declares ${name}`) : sourceType(btf, whole, depth + 1);
    }
    case "prototype":
      return opaque(name, "it is a function");
    default:
      return VOID;
  }
}

const QUALIFIERS = /\b(const|volatile|restrict|__user|__rcu|__iomem)\b/g;

/** The type that a tracepoint's format spells, such as `const char *` or `umode_t`. */
export function typeSpelt(btf: Btf, spelling: string): SourceType | undefined {
  const bare = spelling.replace(QUALIFIERS, "").replace(/\s+/g, " ").trim();
  if (bare.endsWith("*")) {
    return { ...pointerTo(typeSpelt(btf, bare.slice(0, -1)) ?? VOID), name: spelling };
  }
  const [, tag, name = bare] = /^(struct|union|enum) (\w+)$/.exec(bare) ?? [];
  const id = tag
    ? btf.find(tag as "struct" | "union" | "enum", name)
    : (btf.find("typedef", name) ?? btf.find("int", name));
  return id === undefined ? undefined : sourceType(btf, id);
}
