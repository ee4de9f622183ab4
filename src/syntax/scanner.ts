/** A position in text that is being parsed, and the errors that point at it. */
import { isUtf8 } from "node:buffer";
import { SondeError, withCaret } from "../model/errors.ts";

/** The most characters in one probe, value or condition, and how deep its parts may nest. */
export const LENGTH_LIMIT = 16384;
export const DEPTH_LIMIT = 64;

const ESCAPES: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, e: 27 };
const PIECE = /\\(?:x([\da-fA-F]{1,2})|([0-3][0-7]{2}|[0-7]{1,2})|u(?![dD][89a-fA-F])([\da-fA-F]{4})|(.))|[^\\]+/gsu;

export class Scanner {
  at = 0;

  /** @param form how such text is written, which ends an error that has no better advice */
  constructor(
    readonly text: string,
    private readonly form: string,
  ) {
    if (text.length > LENGTH_LIMIT) {
      throw new SondeError(`"${text.slice(0, 40)}…" is longer than the limit of ${LENGTH_LIMIT} characters`, form);
    }
  }

  get done(): boolean {
    return this.at >= this.text.length;
  }

  /** Whether a sticky pattern matches here. */
  sees(pattern: RegExp): boolean {
    pattern.lastIndex = this.at;
    return pattern.test(this.text);
  }

  /** Moves over what a sticky pattern matches here. */
  match(pattern: RegExp): RegExpExecArray | undefined {
    pattern.lastIndex = this.at;
    const found = pattern.exec(this.text) ?? undefined;
    if (found) this.at = pattern.lastIndex;
    return found;
  }

  take(token: string): boolean {
    const found = this.text.startsWith(token, this.at);
    if (found) this.at += token.length;
    return found;
  }

  expect(token: string): void {
    if (!this.take(token)) this.fail(`expected "${token}"`);
  }

  skipSpace(): boolean {
    return this.match(/\s+/y) !== undefined;
  }

  expectEnd(): void {
    this.skipSpace();
    if (!this.done) this.unexpected();
  }

  /** A decimal, `0x`, `0b` or C octal number that 64 bits hold. */
  integer(what: string): bigint {
    const start = this.at;
    const digits = this.match(/0[xX][\da-fA-F]+|0[bB][01]+|\d+/y)?.[0] ?? this.fail(`expected ${what}`);
    const value = BigInt(/^0[0-7]+$/.test(digits) ? `0o${digits}` : digits);
    if (value >> 64n) this.fail("this number does not fit in 64 bits", start);
    return value;
  }

  /** An integer from `least` to `most`. */
  count(what: string, least = 0, most = Number.MAX_SAFE_INTEGER): number {
    const start = this.at;
    const value = this.integer(what);
    if (value < least || value > most) this.fail(`${what} must be from ${least} to ${most}`, start);
    return Number(value);
  }

  /** Text between two of the quote that is here, with C's escapes. */
  quoted(): string {
    const pattern = this.text[this.at] === "'" ? /'((?:[^'\\]|\\.)*)'/sy : /"((?:[^"\\]|\\.)*)"/sy;
    const start = this.at + 1;
    const body = this.match(pattern)?.[1] ?? this.fail("this quote is never closed");
    const pieces = [...body.matchAll(PIECE)].map(({ 0: whole, 1: hex, 2: octal, 3: unicode, 4: one, index }) => {
      if (hex || octal) return Buffer.of(hex ? Number.parseInt(hex, 16) : Number.parseInt(octal!, 8));
      if (unicode) return Buffer.from(String.fromCharCode(Number.parseInt(unicode, 16)));
      if (one === undefined || !/\w/.test(one)) return Buffer.from(one ?? whole);
      return Buffer.of(
        ESCAPES[one] ?? this.fail(`there is no escape \\${one}`, start + index, "Write a backslash as \\\\."),
      );
    });
    const bytes = Buffer.concat(pieces);
    if (!isUtf8(bytes))
      this.fail("these bytes are not UTF-8 text", start, "Compare a byte as a number: s[0]:u8 == 0xff.");
    return bytes.toString();
  }

  checkDepth(depth: number): void {
    if (depth > DEPTH_LIMIT) this.fail(`this nests deeper than the limit of ${DEPTH_LIMIT}`);
  }

  unexpected(): never {
    const [character] = this.text.slice(this.at, this.at + 2);
    return this.fail(character === undefined ? "this ends too soon" : `unexpected "${character}"`);
  }

  fail(cause: string, column = this.at, next = this.form): never {
    throw new SondeError(cause + withCaret(this.text.replace(/[\n\r]/g, " "), column), next);
  }
}
