/** On each engine, sonde must show 99% of the values that gdb shows, and none differently. */
import { expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import type { Verdict } from "./compare.ts";
import { describeFinding, type Finding, isGuess, measure, sample, withinJumpReach } from "./measure.ts";
import { perfVerdicts } from "./perf.ts";
import { SUBJECTS } from "./subjects.ts";

function score(verdicts: readonly Verdict[]): string {
  const count = (wanted: Verdict): number => verdicts.filter((verdict) => verdict === wanted).length;
  const share = ((100 * count("same")) / verdicts.length).toFixed(1);
  return `${count("same")} of ${verdicts.length} the same (${share}%), ${count("different")} different`;
}

const verdictsOf = (findings: readonly Finding[]): Verdict[] => findings.map(({ verdict }) => verdict);

/** `auto` takes the jump engine for a value in a floating-point register. */
function asAuto(kernel: readonly Finding[], jump: readonly Finding[]): Finding[] {
  return kernel.map((finding) => {
    if (finding.verdict !== "missing" || !finding.reason?.includes("floating-point register")) return finding;
    return jump.find(({ address, name }) => address === finding.address && name === finding.name) ?? finding;
  });
}

/** @param report prints each disagreement, and the figures beside perf's */
export function testAgainstGdb(statements: number, report: boolean): void {
  test.for(Object.keys(SUBJECTS))("shows what gdb shows in %s", (name, context) => {
    needs(context, "root", "gdb", ...SUBJECTS[name]!.needs);
    const subject = SUBJECTS[name]!.make();
    const addresses = sample(subject, statements);
    const shown = measure(subject, addresses, "kernel");
    const certain = (findings: Finding[]): Finding[] => findings.filter((finding) => !isGuess(subject, finding));
    const kernel = certain(shown);
    const jump =
      subject.language === "go" ? [] : certain(measure(subject, withinJumpReach(subject, addresses), "jump"));
    const auto = asAuto(kernel, jump);
    const others = (findings: Finding[]): Finding[] => findings.filter(({ verdict }) => verdict !== "same");
    const details = [...new Set(others([...auto, ...jump]).map(describeFinding))].join("\n");
    if (report) {
      const scores = Object.entries({ auto, kernel, jump }).map(([key, found]) => [key, verdictsOf(found)] as const);
      if (has("perf") && !process.env.SONDE_WITHOUT_PERF) scores.push(["perf", perfVerdicts(subject, kernel)]);
      const lines = [
        details,
        `${name}: ${addresses.length} statements; gdb guesses ${shown.length - kernel.length} values, which are left out`,
        ...scores
          .filter(([, verdicts]) => verdicts.length > 0)
          .map(([key, verdicts]) => `  ${key}: ${score(verdicts)}`),
      ];
      process.stdout.write(`${lines.join("\n")}\n`);
    }
    expect(verdictsOf([...kernel, ...jump]).includes("different"), details).toBe(false);
    for (const findings of subject.language === "go" ? [auto] : [auto, jump]) {
      expect(findings.length).toBeGreaterThan(statements / 4);
      expect(others(findings).length / findings.length, details).toBeLessThanOrEqual(0.01);
    }
  });
}
