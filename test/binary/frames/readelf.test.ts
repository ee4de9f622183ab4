import { expect, test } from "vitest";
import { needs } from "../../support/needs.ts";
import { shell } from "../../support/run.ts";
import { LIBC, open } from "../inputs.ts";

const NAMES = "rax rdx rcx rbx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 ra".split(" ");
const signed = (offset: number): string => (offset < 0 ? `${offset}` : `+${offset}`);

test("every row of the C library's call frames is readelf's", (context) => {
  needs(context, "readelf", LIBC);
  const { frames } = open("/", LIBC);
  const printed = shell("/", `readelf --debug-dump=no-follow-links --debug-dump=frames-interp ${LIBC}`);
  const entries = printed.split("\n\n").filter((text) => text.includes(" FDE "));
  expect(frames.entries().length).toBe(entries.length);
  const wrong: string[] = [];
  let checked = 0;
  for (const text of entries) {
    const [, heading = [], ...rows] = text
      .trim()
      .replace(/r\d+ \((\w+)\)/g, "$1")
      .split("\n")
      .map((line) => line.trim().split(/\s+/));
    const end = parseInt(/\.\.(\w+)/.exec(text)![1]!, 16);
    for (const [at = "", ...expected] of rows.filter(
      ([at], index) => at !== rows[index + 1]?.[0] && parseInt(at!, 16) < end,
    )) {
      const { cfa, registers } = frames.rowAt(parseInt(at, 16))!;
      const rules = heading.slice(2).map((name) => {
        const rule = registers.get(NAMES.indexOf(name));
        if (rule?.kind === "offset" || rule?.kind === "value-offset")
          return (rule.kind === "offset" ? "c" : "v") + signed(rule.offset);
        return rule?.kind === "register" ? NAMES[rule.register] : rule?.kind === "expression" ? "exp" : "u";
      });
      const actual = [cfa.kind === "register" ? NAMES[cfa.register] + signed(cfa.offset) : "exp", ...rules];
      if (`${actual}` !== `${expected}`) wrong.push(`${at}: ${actual} for ${expected}`);
      checked++;
    }
  }
  expect(wrong).toEqual([]);
  expect(checked).toBeGreaterThan(10_000);
});
