/** Tries many conditions in one run, on the rows of rows.c, live and on a recording. */
import path from "node:path";
import { expect, test } from "vitest";
import { ENGINES, needsEngine, viewed } from "../../define/values/trace.ts";
import { needs } from "../../support/needs.ts";
import { Random } from "../../support/random.ts";
import { scratch, shell, sonde } from "../../support/run.ts";

const INTEGERS = "s8 u8 s16 u16 s32 u32 s64 u64 small part flag colour pointer[0]".split(" ");
const FLOATS = ["f", "d", "x87", "quad"];
const WIDE = ["s128", "u128"];
const TEXTS = ["name", "other", "tag"];
const MEMBERS = [...INTEGERS, ...FLOATS, ...WIDE, ...TEXTS, "pointer"].map((name) => `r->${name}`);

/** The most conditions of one run. */
export const BATCH = 12;

const joined = (conditions: readonly string[]): string =>
  conditions.map((condition, which) => `(which == ${which} && (${condition}))`).join(" || ") || "0";

/** For each condition, the rows that it keeps. */
function byCondition(conditions: readonly string[], pairs: number[][]): Record<string, string> {
  const rows = (which: number) => pairs.flatMap(([one, index]) => (one === which ? [index] : [])).join(" ");
  return Object.fromEntries(conditions.map((condition, which) => [condition, rows(which)]));
}

export class Rows {
  readonly folder = scratch();
  private isRecorded = false;

  /** @param inC conditions for the program itself to evaluate */
  constructor(private readonly inC: readonly string[] = []) {
    const env = { SRC: path.join(import.meta.dirname, "rows.c"), IN_C: joined(inC) };
    shell(this.folder, 'gcc -O1 -g -w -fwrapv -include string.h "-DIN_C=$IN_C" -o prog "$SRC"', env);
  }

  keptByC(conditions: readonly string[]): Record<string, string> {
    const lines = shell(this.folder, `./prog ${this.inC.length}`).trim().split("\n");
    const pairs = lines.map((line) => line.split(" ").map(Number));
    return byCondition(conditions, pairs);
  }

  /** @param source an engine, or `recording` */
  kept(source: string, conditions: readonly string[]): Record<string, string> {
    const program = ["--", "./prog", `${BATCH}`];
    if (source === "recording" && !this.isRecorded) {
      expect(sonde(this.folder, ["record", `row which index ${MEMBERS.join(" ")}`, ...program]).status).toBe(0);
      this.isRecorded = true;
    }
    const from = source === "recording" ? ["-i", "sonde.data"] : ["--engine", source, "row", ...program];
    const counts = viewed(this.folder, ["count", "--by", "which,index", "--if", joined(conditions), ...from]);
    return byCondition(
      conditions,
      counts.flatMap(({ key }) => (key.length > 0 ? [key] : [])).sort((a, b) => a[1] - b[1]),
    );
  }
}

const COMPARISONS = ["==", "!=", "<", "<=", ">", ">="];

function randomCondition(random: Random): string {
  const pick = <T>(...choices: (() => T)[]): T => random.pick(choices)();
  const member = (names: string[]) => (): string => `r->${random.pick(names)}`;
  const literal = (text: string) => (): string => random.pick(text.split(" "));
  const operation =
    (operators: string[], left: () => string, right = left) =>
    (): string =>
      `(${left()} ${random.pick(operators)} ${right()})`;
  const integer = (depth: number) => (): string =>
    depth === 0
      ? pick(member(INTEGERS), member(INTEGERS), literal("0 1 -1 7 64 255 0x80000000 0xffffffffffffffff 'a'"))
      : pick(
          integer(0),
          operation("+ - * / % & | ^ << >>".split(" "), integer(depth - 1)),
          () => `${random.pick(["-", "~", "!"])}(${integer(depth - 1)()})`,
        );
  const float = () => pick(member(FLOATS), member(FLOATS), literal("0.0 0.1 0.1f -1.0 1e300 9007199254740992.0"));
  const text = () => pick(member(TEXTS), literal('"" "a" "ab" "abcd" "é"'));
  const truth = (depth: number) => (): string =>
    depth > 0
      ? pick(truth(0), operation(["&&", "||"], truth(depth - 1)), () => `!${truth(depth - 1)()}`)
      : pick(
          operation(COMPARISONS, integer(2)),
          operation(COMPARISONS, integer(1), integer(0)),
          operation(COMPARISONS, float, () => pick(float, integer(1), operation([..."+-*/"], float, integer(0)))),
          operation(COMPARISONS, member(WIDE), () => pick(member(WIDE), integer(0))),
          operation(["==", "!="], member(TEXTS), text),
          operation(["==", "!="], member(["colour"]), literal('"NONE" "GREEN"')),
          member([...INTEGERS, ...FLOATS, ...WIDE, "name", "pointer"]),
        );
  return truth(2)();
}

export function testRandomConditions(batches: number): void {
  test("both engines and a recording keep the same hits", (context) => {
    needs(context, "gcc");
    const [rows, random] = [new Rows(), new Random()];
    const outcomes = new Set<string>();
    for (let batch = 0; batch < batches; batch++) {
      const conditions = Array.from({ length: BATCH }, () => randomCondition(random));
      const recorded = rows.kept("recording", conditions);
      for (const kept of Object.values(recorded)) outcomes.add(kept);
      for (const engine of ENGINES) {
        needsEngine(context, engine);
        expect(rows.kept(engine, conditions), engine).toEqual(recorded);
      }
    }
    expect(outcomes.size).toBeGreaterThan((batches * BATCH) / 3);
  });
}
