/** Parses a VALUE: C's access paths, and the fetch arguments of perf and tracefs. */
import { isGroup, SPECIAL_VALUES, type ValueNode, type ValueSpec } from "../model/probe.ts";
import { Scanner } from "./scanner.ts";
import { readType } from "./type.ts";

const FORM = "A value is [NAME=]VALUE[:TYPE], such as len, p->items[3].id, *p, %di, $arg1:s32 or $retval.";
const IDENTIFIER = /(?:::)?[\p{L}_][\p{L}\p{N}_$]*(?:::[\p{L}_][\p{L}\p{N}_$]*)*/uy;
const OFFSET_LIMIT = 2 ** 48;

export function parseValue(text: string): ValueSpec {
  const scanner = new Scanner(text, FORM);
  scanner.skipSpace();
  const spec = readNamedValue(scanner);
  scanner.expectEnd();
  return spec;
}

/** The VALUEs of a list such as `--by` takes, each as typed. */
export function splitValues(text: string): string[] {
  const scanner = new Scanner(text, `${FORM} Put commas between values.`);
  const texts: string[] = [];
  do {
    scanner.skipSpace();
    const start = scanner.at;
    readNamedValue(scanner);
    texts.push(text.slice(start, scanner.at));
    scanner.skipSpace();
  } while (scanner.take(","));
  scanner.expectEnd();
  return texts;
}

export function readNamedValue(scanner: Scanner): ValueSpec {
  const start = scanner.at;
  const name = scanner.match(/([\p{L}_][\p{L}\p{N}_]*)=/uy)?.[1];
  const spec = readValue(scanner);
  if (name === undefined) return spec;
  if (isGroup(spec.value)) scanner.fail(`${spec.text} stands for many values, so it cannot have a name`, start);
  return { ...spec, name };
}

/** `VALUE[:TYPE][@user]`. */
export function readValue(scanner: Scanner): ValueSpec {
  const start = scanner.at;
  const value = readNode(scanner, 0);
  const text = scanner.text.slice(start, scanner.at);
  let user = scanner.take("@user");
  const type = scanner.take(":") ? readType(scanner) : undefined;
  user ||= scanner.take("@user");
  if (type && isGroup(value)) scanner.fail(`${text} stands for many values, so it cannot have a type`, start);
  return { text, value, ...(type && { type }), ...(user && { user }) };
}

function readNode(scanner: Scanner, depth: number): ValueNode {
  scanner.checkDepth(depth);
  if (scanner.take("*")) return { kind: "dereference", base: readNode(scanner, depth + 1) };
  if (scanner.take("&")) return { kind: "addressOf", base: readNode(scanner, depth + 1) };
  const start = scanner.at;
  let node = readPrimary(scanner, depth);
  if (isGroup(node) && (depth > 0 || scanner.sees(/->|[.[]/y))) {
    scanner.fail("this stands for many values, so it cannot be part of one", start);
  }
  for (let steps = depth + 1; ; steps++) {
    const step = scanner.match(/->|[.[]/y)?.[0];
    if (!step) return node;
    scanner.checkDepth(steps);
    if (step === "[") {
      node = { kind: "index", base: node, index: readIndex(scanner, steps) };
    } else {
      const name = scanner.match(/[\p{L}\p{N}_][\p{L}\p{N}_$]*/uy)?.[0] ?? scanner.fail("expected a member's name");
      node = { kind: "member", base: node, name, arrow: step === "->" };
    }
  }
}

function readIndex(scanner: Scanner, depth: number): ValueNode {
  const index = scanner.sees(/-?\d\w*\]|-?\d\w*$/y) ? readImmediate(scanner) : readNode(scanner, depth);
  scanner.expect("]");
  return index;
}

function readImmediate(scanner: Scanner): ValueNode {
  const negative = scanner.match(/[-+]/y)?.[0] === "-";
  const value = scanner.integer("a number");
  return { kind: "immediate", value: negative ? -value : value };
}

function readPrimary(scanner: Scanner, depth: number): ValueNode {
  const name = scanner.match(IDENTIFIER)?.[0];
  if (name) return { kind: "variable", name };
  if (scanner.sees(/\$/y)) return readSpecial(scanner);
  if (scanner.take("@")) return readGlobal(scanner);
  if (scanner.take("%")) {
    return { kind: "register", name: scanner.match(/\w+/y)?.[0] ?? scanner.fail("expected a register's name") };
  }
  if (scanner.take("\\")) {
    return scanner.sees(/"/y) ? { kind: "immediateText", value: scanner.quoted() } : readImmediate(scanner);
  }
  if (scanner.take("(")) return readEnclosed(scanner, depth);
  const sign = scanner.match(/[-+](?=u?\d)/y)?.[0] ?? scanner.fail("expected a value");
  const user = scanner.take("u");
  const offset = readOffset(scanner, sign);
  scanner.expect("(");
  return { kind: "fetch", base: readEnclosed(scanner, depth), offset, ...(user && { user }) };
}

function readEnclosed(scanner: Scanner, depth: number): ValueNode {
  const node = readNode(scanner, depth + 1);
  scanner.expect(")");
  return node;
}

function readOffset(scanner: Scanner, sign: string): number {
  const offset = scanner.count("an offset", 0, OFFSET_LIMIT);
  return sign === "-" ? 0 - offset : offset;
}

function readGlobal(scanner: Scanner): ValueNode {
  if (scanner.take("+")) return { kind: "fileOffset", offset: readOffset(scanner, "+") };
  if (scanner.sees(/\d/y)) return { kind: "absolute", address: scanner.integer("an address") };
  const name = scanner.match(IDENTIFIER)?.[0] ?? scanner.fail("expected a symbol or an address");
  const sign = scanner.match(/[-+](?=\d)/y)?.[0];
  return { kind: "symbol", name, offset: sign ? readOffset(scanner, sign) : 0 };
}

function readSpecial(scanner: Scanner): ValueNode {
  const start = scanner.at;
  const [whole, word, digits] = scanner.match(/\$([a-zA-Z_]*)(\d*)/y)!;
  const index = Number(digits);
  if (digits && index > 2048) scanner.fail("this number must be at most 2048", scanner.at - digits.length);
  if (digits && word === "stack") return { kind: "stackSlot", index };
  if (digits && word === "arg") {
    return index > 0 ? { kind: "argument", index } : scanner.fail("arguments count from 1", start, "Write $arg1.");
  }
  const name = SPECIAL_VALUES.find((known) => `$${known}` === whole);
  if (name) return { kind: "special", name };
  const known = ["argN", "stackN", ...SPECIAL_VALUES].map((one) => `$${one}`);
  return scanner.fail(`there is no ${whole}`, start, `Use one of ${known.join(", ")}.`);
}
