/** The long form. SONDE_SEED and SONDE_STATEMENTS choose the sample, and the figures are printed. */
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { describeFinding, measure, sample } from "./measure.ts";
import { SUBJECTS } from "./subjects.ts";

const SEED = Number(process.env.SONDE_SEED ?? 1);
const STATEMENTS = Number(process.env.SONDE_STATEMENTS ?? 600);

test.for(Object.keys(SUBJECTS))("shows what gdb shows in %s", { timeout: 1_800_000 }, (name, context) => {
  needs(context, "root", "gdb", ...SUBJECTS[name]!.needs);
  const subject = SUBJECTS[name]!.make();
  const addresses = sample(subject, STATEMENTS, SEED);
  const findings = measure(subject, addresses);
  const others = findings.filter(({ verdict }) => verdict !== "same");
  const lines = [
    `${name}: ${addresses.length} statements, ${findings.length} values, sonde has ${findings.length - others.length}`,
  ];
  process.stdout.write(`${[...others.map(describeFinding), ...lines].join("\n")}\n`);
  expect(others.filter(({ verdict }) => verdict === "different").length).toBe(0);
  expect(others.length / findings.length).toBeLessThanOrEqual(0.01);
});
