/** Parses perf's filters: globs joined by `!`, `&`, `|` and parentheses. */
import { globMatcher } from "../model/glob.ts";
import { Scanner } from "./scanner.ts";

export type Filter = (name: string) => boolean;

export function parseFilter(text: string): Filter {
  const scanner = new Scanner(text, "a filter is globs joined by !, &, | and parentheses, such as 'vfs_* & !*_at'");
  const filter = readAny(scanner, 0);
  scanner.expectEnd();
  return filter;
}

function readAny(scanner: Scanner, depth: number): Filter {
  const choices: Filter[][] = [[]];
  for (;;) {
    choices.at(-1)!.push(readOne(scanner, depth));
    const operator = scanner.match(/\s*([&|])/y)?.[1];
    if (!operator) return (name) => choices.some((all) => all.every((filter) => filter(name)));
    if (operator === "|") choices.push([]);
  }
}

function readOne(scanner: Scanner, depth: number): Filter {
  scanner.checkDepth(depth);
  scanner.skipSpace();
  if (scanner.take("!")) {
    const inner = readOne(scanner, depth + 1);
    return (name) => !inner(name);
  }
  if (!scanner.take("(")) {
    return globMatcher(scanner.match(/(?:\\.|\[!|[^\s&|!()])+/suy)?.[0] ?? scanner.fail("expected a glob"));
  }
  const inner = readAny(scanner, depth + 1);
  scanner.skipSpace();
  scanner.expect(")");
  return inner;
}
