/** Writes the variables of probes as TypeScript declarations, for handlers to be checked against. */
import type { ValueType } from "../../model/types.ts";
import type { DeclaredVariables } from "./declared-variables.ts";
import { idiomOf, isCharacter, pointsToText, variantsOf } from "./languages/index.ts";
import { isRustReference } from "./languages/rust.ts";
import { heldByCase, identityOf, memberAt, memberNames, NESTING_LIMIT } from "./members.ts";
import type { SourceStruct, SourceType } from "./source-type.ts";

export interface DeclaredProbe {
  readonly text: string;
  readonly variables: DeclaredVariables;
}

/** Pointers reach most of a large program's types. Those nearest the probes are declared, and the rest go unchecked. */
const MOST_STRUCTS = 2000;

const RESERVED = ["Pointer", "ReadonlyArray", "Types", "Untyped"];

/** A JSON string is a TypeScript one. */
function key(name: string): string {
  return /^[A-Za-z_$][\w$]*$/.test(name) ? name : JSON.stringify(name);
}

function union(choices: readonly string[]): string {
  return [...new Set(choices)].join(" | ");
}

class Declarations {
  /** By what identifies a struct across units. It grows while it is written out. */
  readonly structs = new Map<string, { readonly name: string; readonly type: SourceStruct }>();
  private readonly taken = new Set(RESERVED);

  spell(type: SourceType, depth = 0): string {
    if (depth > NESTING_LIMIT) return "unknown";
    switch (type.kind) {
      case "int":
      case "float":
        return "number";
      case "bool":
        return "boolean";
      case "enum":
        return union(Object.values(type.names).map((name) => JSON.stringify(name))) || "number";
      case "opaque":
        return "unknown";
      case "shown":
        return this.shown(type.shown);
      case "array":
        return isCharacter(type.element) ? "string" : `ReadonlyArray<${this.spell(type.element, depth + 1)}>`;
      case "pointer":
        if (type.reference || isRustReference(type)) return this.spell(type.target(), depth + 1);
        return pointsToText(type) ? "string" : this.pointer(type.target(), depth);
      case "struct":
        return this.struct(type, depth);
    }
  }

  private shown(type: ValueType): string {
    if (type.kind === "pointer") return "Pointer";
    if (type.kind === "int") return "number";
    return type.kind === "sequence" || type.kind === "array" ? `ReadonlyArray<${this.shown(type.element)}>` : "string";
  }

  private pointer(type: SourceType, depth: number): string {
    return type.kind === "opaque" ? "Pointer" : `Pointer<${this.spell(type, depth + 1)}>`;
  }

  private struct(type: SourceStruct, depth: number): string {
    const idiom = idiomOf(type);
    if (idiom?.kind === "text" || idiom?.kind === "shown") return "string";
    if (idiom?.kind === "sequence") return `ReadonlyArray<${this.spell(idiom.element, depth + 1)}>`;
    if (idiom?.kind === "owner") return this.pointer(idiom.target, depth);
    if (idiom?.kind === "wrapper") return this.spell(idiom.type, depth + 1);
    const identity = identityOf(type);
    if (!this.structs.has(identity) && this.structs.size >= MOST_STRUCTS) return "Untyped";
    if (!this.structs.has(identity)) this.structs.set(identity, { name: this.nameFor(type), type });
    return `Types.${this.structs.get(identity)!.name}`;
  }

  /** A capital keeps it clear of TypeScript's own words. */
  private nameFor(type: SourceStruct): string {
    const words = type.name.replace(/\b(const|volatile|struct|class|union) /g, "").match(/[A-Za-z]\w*/g) ?? [
      "anonymous",
    ];
    const stem = words
      .join("_")
      .slice(0, 60)
      .replace(/^./, (first) => first.toUpperCase());
    let name = stem;
    for (let count = 2; this.taken.has(name); count++) name = `${stem}_${count}`;
    this.taken.add(name);
    return name;
  }

  members(type: SourceStruct): string[] {
    const cases = variantsOf(type)?.cases.map(({ member }) => heldByCase(member)) ?? [];
    const own = [...new Set(memberNames(type))].filter((name) => name !== "" && !name.startsWith("_vptr"));
    return [...own.map((name) => ({ name, type: memberAt(type, name)!.type })), ...cases].map(
      (member) => `readonly ${key(member.name)}: ${this.spell(member.type)};`,
    );
  }
}

function block(head: string, lines: readonly string[], tail = ""): string[] {
  return [`${head} {`, ...lines.map((line) => `  ${line}`), `}${tail}`];
}

export function declare(probes: readonly DeclaredProbe[]): string {
  const declarations = new Declarations();
  const entries = probes.flatMap(({ text, variables }) => {
    const lines = [...variables].map(
      ([name, types]) => `readonly ${key(name)}: ${union(types.map((type) => declarations.spell(type)))};`,
    );
    return block(`${JSON.stringify(text)}:`, lines, ";");
  });
  const structs: string[] = [];
  for (const { name, type } of declarations.structs.values())
    structs.push(...block(`interface ${name}`, declarations.members(type)));
  const lines = [
    "// Written by `sonde types`. Run it again when the traced program changes.",
    'import type { Pointer, Untyped } from "sonde";',
    "",
    ...block('declare module "sonde"', block("interface Probes", entries)),
    ...(structs.length > 0 ? ["", ...block("declare namespace Types", structs)] : []),
  ];
  return `${lines.join("\n")}\n`;
}
