/** The long form, which prints its figures beside perf's. SONDE_SEED and SONDE_STATEMENTS choose the sample. */
import { expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import type { Verdict } from "./compare.ts";
import { describeFinding, isGuess, measure, sample } from "./measure.ts";
import { perfVerdicts } from "./perf.ts";
import { SUBJECTS } from "./subjects.ts";

const SEED = Number(process.env.SONDE_SEED ?? 1);
const STATEMENTS = Number(process.env.SONDE_STATEMENTS ?? 400);

function score(verdicts: readonly Verdict[]): string {
  const count = (wanted: Verdict): number => verdicts.filter((verdict) => verdict === wanted).length;
  return `${count("same")} the same (${((100 * count("same")) / verdicts.length).toFixed(1)}%), ${count("different")} different`;
}

test.for(Object.keys(SUBJECTS))("shows what gdb shows in %s", (name, context) => {
  needs(context, "root", "gdb", ...SUBJECTS[name]!.needs);
  const subject = SUBJECTS[name]!.make();
  const addresses = sample(subject, STATEMENTS, SEED);
  const all = measure(subject, addresses);
  const findings = all.filter((finding) => !isGuess(finding));
  const others = findings.filter(({ verdict }) => verdict !== "same");
  const lines = [
    ...others.map(describeFinding),
    `${name}: ${addresses.length} statements, ${findings.length} values, and ${all.length - findings.length} that gdb guesses`,
    `  sonde: ${score(findings.map(({ verdict }) => verdict))}`,
    ...(has("perf") && !process.env.SONDE_WITHOUT_PERF ? [`  perf: ${score(perfVerdicts(subject, findings))}`] : []),
  ];
  process.stdout.write(`${lines.join("\n")}\n`);
  expect(others.filter(({ verdict }) => verdict === "different")).toHaveLength(0);
  expect(others.length / findings.length).toBeLessThanOrEqual(0.01);
});
