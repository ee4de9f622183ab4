/** Parses the C-like expression of `--if`. */
import type { Condition, ConditionOperator } from "../model/condition.ts";
import { isGroup } from "../model/probe.ts";
import { Scanner } from "./scanner.ts";
import { readValue } from "./value.ts";

const FORM = `A condition is written as in C, such as 'len > 64 && name == "x"' or '$duration > 5ms'.`;

/** Loosest first, as in C. */
const LEVELS: readonly (readonly ConditionOperator[])[] = [
  ["||"],
  ["&&"],
  ["|"],
  ["^"],
  ["&"],
  ["==", "!="],
  ["<", "<=", ">", ">="],
  ["<<", ">>"],
  ["+", "-"],
  ["*", "/", "%"],
];
const OPERATOR = /\|\||&&|[=!<>]=|<<|>>|[-|^&<>+*/%]/y;
const CAST = /\([a-z_][\w *]*\)\s*(?!(?:and|or)\b)[\w$(]/iy;
const OPERATOR_LIMIT = 512;

const NANOSECONDS: Readonly<Record<string, number>> = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9 };
const KEYWORDS = /(?:(true)|false|NULL|nullptr)(?![\p{L}\p{N}_$.[:]|->)/uy;

export function parseCondition(text: string): Condition {
  const parser = new ConditionParser(new Scanner(text, FORM));
  return parser.whole();
}

class ConditionParser {
  private operators = 0;

  constructor(private readonly scanner: Scanner) {}

  whole(): Condition {
    const condition = this.binary(0, 0);
    this.scanner.expectEnd();
    return condition;
  }

  private binary(loosest: number, depth: number): Condition {
    const { scanner } = this;
    let left = this.unary(depth);
    for (;;) {
      scanner.skipSpace();
      const start = scanner.at;
      if (scanner.sees(/=(?!=)/y)) scanner.fail("a condition cannot assign", start, "Compare with ==.");
      if (scanner.sees(/(?:and|or)\b/iy)) scanner.fail("this word is no operator", start, "Write && or ||.");
      const token = scanner.match(OPERATOR)?.[0];
      const level = LEVELS.findIndex((operators) => operators.some((one) => one === token));
      if (level < loosest) {
        scanner.at = start;
        return left;
      }
      if (++this.operators > OPERATOR_LIMIT) scanner.fail(`a condition may have at most ${OPERATOR_LIMIT} operators`);
      left = { kind: "binary", operator: token as ConditionOperator, left, right: this.binary(level + 1, depth) };
    }
  }

  private unary(depth: number): Condition {
    const { scanner } = this;
    scanner.checkDepth(depth);
    scanner.skipSpace();
    // `-8(%di)` and `(*p).x` are values, which only look like a negation and a group.
    if (scanner.sees(/[-+]u?\d\w*\(|\([^\s()]+\)(?:->|[.[])/y)) return this.value();
    if (scanner.sees(CAST)) scanner.fail("a condition has no casts", scanner.at, "Put a type after the value: x:s32.");
    const operator = scanner.match(/[-+!~]/y)?.[0];
    if (operator) return applied(operator, this.unary(depth + 1));
    if (!scanner.take("(")) return this.literal() ?? this.value();
    const inner = this.binary(0, depth + 1);
    scanner.expect(")");
    return inner;
  }

  private value(): Condition {
    const { scanner } = this;
    const start = scanner.at;
    const { text, value } = readValue(scanner);
    if (isGroup(value)) scanner.fail(`${text} stands for many values, so it cannot be tested`, start);
    return { kind: "value", text: scanner.text.slice(start, scanner.at) };
  }

  private literal(): Condition | undefined {
    const { scanner } = this;
    const start = scanner.at;
    if (scanner.sees(/"/y)) return { kind: "text", value: scanner.quoted() };
    if (scanner.sees(/'/y)) {
      const value = scanner.quoted();
      return [...value].length === 1 ? integer(value.codePointAt(0)!) : { kind: "text", value };
    }
    const keyword = scanner.match(KEYWORDS);
    if (keyword) return integer(keyword[1] ? 1 : 0);
    const time = scanner.match(/(\d{1,12}(?:\.\d+)?)([nuµm]?s)\b/y);
    if (time) return this.time(Math.round(Number(time[1]) * NANOSECONDS[time[2]!]!), start);
    const float = scanner.match(/((?:\d+\.\d*|\.\d+)(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+)(f?)/y);
    if (float) return { kind: "float", value: float[2] ? Math.fround(Number(float[1])) : Number(float[1]) };
    if (!scanner.sees(/\d/y)) return undefined;
    const value = scanner.integer("a number");
    scanner.match(/[uUlL]{1,3}\b/y);
    return integer(value);
  }

  private time(nanoseconds: number, start: number): Condition {
    return nanoseconds < 2 ** 63 ? integer(nanoseconds) : this.scanner.fail("this time does not fit in 64 bits", start);
  }
}

function integer(value: number | bigint): Condition {
  return { kind: "integer", value: BigInt(value) };
}

function applied(operator: string, operand: Condition): Condition {
  if (operator === "-" && operand.kind === "integer") return integer(-operand.value);
  if (operator === "-" && operand.kind === "float") return { kind: "float", value: -operand.value };
  return operator === "!" || operator === "-" || operator === "~" ? { kind: "unary", operator, operand } : operand;
}
