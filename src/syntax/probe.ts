/** Parses a probe: its event's name, its POINT and its values. */
import { addressOf } from "../model/address.ts";
import type { Point, Position, Probe, ValueSpec } from "../model/probe.ts";
import { Scanner } from "./scanner.ts";
import { readNamedValue } from "./value.ts";

const FORM = "A probe is [EVENT=]FUNC[@SRC][:LINE|+OFFSET|%return|;PATTERN] [VALUE]..., or SRC:LINE, or 0xADDRESS.";
const VALUE_LIMIT = 128;
const LINE_LIMIT = 2 ** 31 - 1;

/** Tells `main.c:3` from Go's `main.total:3`. A file with another ending is found once no function is. */
const SOURCE_FILE = /\.(?:[chsS]|cc|hh|[chit]pp|[ch]xx|[ch]\+\+|C|H|rs|go|inc|inl|tcc|def|asm)$/;

/** What would otherwise end a name: a C++ operator's signs or keyword, a method's `const`, and a dot as Go links it. */
const OPERATOR =
  /(?<![\p{L}\p{N}_])operator(?:\(\)|\[\]| (?:new|delete|bool)\b(?:\[\])?|[-+%<>=!&|^~/,]+(?!\d|return))/uy;
const INSIDE_NAME = /(?<=\)) const\b|%2e/y;

/** @param repeats lets a VALUE come twice, where its TYPE becomes part of its name */
export function parseProbe(text: string, repeats = false): Probe {
  const scanner = new Scanner(text, FORM);
  scanner.match(/\uFEFF?\s*/y);
  const label = readLabel(scanner);
  const point = readPoint(scanner);
  const values: ValueSpec[] = [];
  while (!scanner.done) {
    if (!scanner.skipSpace()) scanner.unexpected();
    if (scanner.done) break;
    const start = scanner.at;
    if (point.kind !== "marker" && point.at.kind === "pattern" && scanner.sees(/[=<>!|,;{}]|[-+*&/%](?:[\s=]|$)/y)) {
      scanner.fail("a space ends a pattern", start - 1, "Leave the spaces out: they do not count in a match.");
    }
    const spec = readNamedValue(scanner);
    const key = spec.name ?? spec.text;
    if ((spec.name || !repeats) && values.some((other) => (other.name ?? other.text) === key)) {
      scanner.fail(`two values are named ${key}`, start, "Give one another name, as in NAME=VALUE.");
    }
    if (values.push(spec) > VALUE_LIMIT) scanner.fail(`a probe may have at most ${VALUE_LIMIT} values`, start);
  }
  return { text, ...label, point, values };
}

function readLabel(scanner: Scanner): Pick<Probe, "group" | "event"> {
  const start = scanner.at;
  if (scanner.sees(/[^\s=]*\boperator\W*=/y)) return {};
  const label = scanner.match(/([^\s=;@+%"<([]*)=/y)?.[1];
  if (label === undefined) return {};
  const [, group, event] = /^(?:([A-Za-z_][\w-]*):)?([A-Za-z_]\w*)$/.exec(label) ?? [];
  if (!event) {
    scanner.fail(`"${label}" cannot name an event`, start, "Use letters, digits and _, and start with no digit.");
  }
  return { ...(group && { group }), event };
}

function readPoint(scanner: Scanner): Point {
  const marker = scanner.match(/%(?:(?:sdt_)?([^\s:]+):)?([^\s:]+)|sdt_([^\s:]+):([^\s:\d][^\s:]*)/y);
  if (marker) return { kind: "marker", provider: marker[1] ?? marker[3] ?? "*", name: marker[2] ?? marker[4]! };
  if (scanner.sees(/0[xX]/y)) {
    const start = scanner.at;
    const word = scanner.integer("an address");
    const address = addressOf(word);
    // ppc64's kernel lies at 0xc000…, whose top bits an Address leaves out as it does x86's.
    if (word >> 52n !== 0n && word >> 62n !== 3n) scanner.fail("no code can be at this address", start);
    return { kind: "address", address, at: { kind: scanner.take("%return") ? "return" : "entry" } };
  }
  const { name: typed, glob } = readName(scanner);
  // perf has a symbol's version written with its sign escaped: `realpath\@GLIBC_2.2.5`.
  const [, name = typed, version] = (!glob && /^(\w+)@@?([\w.]+)$/.exec(typed)) || [];
  let source = version ?? readSource(scanner);
  const start = scanner.at;
  const at = readPosition(scanner);
  source ??= readSource(scanner);
  if (scanner.sees(/[:+%;]/y)) scanner.fail("a point takes only one of :LINE, +OFFSET, %return and ;PATTERN");
  if (source === undefined && (at.kind === "line" || at.kind === "pattern") && SOURCE_FILE.test(name)) {
    if (at.kind === "line" && at.line === 0) scanner.fail("the lines of a file count from 1", start + 1);
    return { kind: "source", source: glob ?? name, at };
  }
  return { kind: "function", name, ...(glob && { glob }), ...(source && { source }), at };
}

function readName(scanner: Scanner): { name: string; glob?: string } {
  const start = scanner.at;
  if (scanner.sees(/["']/y)) return { name: scanner.quoted() || scanner.fail("expected a function or a file", start) };
  let [name, glob, wild] = ["", "", false];
  for (;;) {
    const plain = scanner.match(/\\(.)/suy)?.[1] ?? (scanner.match(OPERATOR) ?? scanner.match(INSIDE_NAME))?.[0];
    const piece = plain ?? readBrackets(scanner) ?? scanner.match(/::|\+\+(?=[-./_a-z:])|[^\s:;@+%\\]/uy)?.[0];
    if (piece === undefined) break;
    name += piece;
    glob += plain === undefined ? piece : piece.replace(/[*?[\\]/g, "\\$&");
    wild ||= plain === undefined && /[*?[]/.test(piece);
  }
  if (!name) scanner.fail("expected a function, a file or an address");
  return wild ? { name, glob } : { name };
}

/** Brackets that close are part of a name with all that is in them: `f(int, long)`, `<T as Trait>::f`. */
function readBrackets(scanner: Scanner): string | undefined {
  const { text, at } = scanner;
  const close = { "(": ")", "<": ">", "[": "]" }[text[at]!];
  for (let end = at, depth = 0; close && end < text.length; end++) {
    if (text[end] === text[at]) scanner.checkDepth(++depth);
    else if (text[end] === close && text[end - 1] !== "-" && --depth === 0) {
      scanner.at = end + 1;
      return text.slice(at, end + 1);
    }
  }
  return undefined;
}

function readSource(scanner: Scanner): string | undefined {
  if (!scanner.match(/@@?/y)) return undefined;
  const start = scanner.at;
  const source = scanner.sees(/["']/y)
    ? scanner.quoted()
    : scanner.match(/(?:\\.|\+(?!\d)|[^\s:;+%\\])+/suy)?.[0].replace(/\\([^*?[\\])/gsu, "$1");
  return source || scanner.fail("expected a source file", start);
}

function readPosition(scanner: Scanner): Position {
  if (scanner.take(":")) return { kind: "line", line: scanner.count("a line number", 0, LINE_LIMIT) };
  if (scanner.take("+")) {
    const offset = scanner.count("an offset");
    return { kind: scanner.match(/%return\b/y) ? "return" : "offset", offset };
  }
  if (scanner.take(";")) {
    const start = scanner.at;
    const pattern = scanner.sees(/"[^"]*"(?:\s|$)/y) ? scanner.quoted() : scanner.match(/(?:\\.|\S)+/suy)?.[0];
    return { kind: "pattern", pattern: pattern || scanner.fail("expected a pattern", start) };
  }
  if (!scanner.sees(/%/y)) return { kind: "entry" };
  if (!scanner.match(/%return\b/y)) scanner.fail('expected "%return"');
  return { kind: "return" };
}
