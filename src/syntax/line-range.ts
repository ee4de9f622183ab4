/** Parses what `sonde probe -L` takes: `FUNC[@SRC][:FIRST[+COUNT|-LAST]]`, or the same after a source file. */
import type { FunctionPoint } from "../model/probe.ts";
import { parseProbe } from "./probe.ts";
import { Scanner } from "./scanner.ts";

export interface LineRange {
  /** Without it, the lines are a file's. */
  readonly function?: FunctionPoint;
  readonly source?: string;
  /** In a function, line 0 is the one that declares it. */
  readonly first: number;
  readonly last: number;
}

const FORM = "Lines are FUNC[@SRC][:FIRST[+COUNT|-LAST]] or SRC[:FIRST[+COUNT|-LAST]].";

export function parseLineRange(text: string): LineRange {
  const scanner = new Scanner(text, FORM);
  const name = scanner.match(/(?:"[^"]*"|\\.|::|[^:;])+/suy)?.[0] ?? scanner.fail("expected a function or a file");
  let [first, last] = [0, Infinity];
  if (scanner.take(":")) {
    first = scanner.count("the first line");
    if (scanner.take("+")) last = first + scanner.count("a number of lines", 1) - 1;
    else if (scanner.take("-")) last = scanner.count("the last line", first);
  }
  scanner.expectEnd();
  const { point, values } = parseProbe(`${name}:1`);
  if (point.kind === "source") return { source: point.source, first, last };
  if (point.kind !== "function" || values.length > 0) return scanner.fail("expected a function or a file", 0);
  return { function: { ...point, at: { kind: "entry" } }, first, last };
}
