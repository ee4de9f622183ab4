/** Handlers and the library, against the command line doing the same. */
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { byKey, JUMPED, TRAPPED } from "./hits.ts";
import { best, inFolder, ROOT, type Run, run } from "./measure.ts";
import { cost, KEYS, work } from "./programs.ts";
import { MILLION, ours } from "./reading.ts";
import type { Line, Rows } from "./table.ts";
import { countsOf, jsonRun, sonde } from "./tools.ts";

const HANDLER = `import { counts, probe } from "sonde";
const keys = counts("keys");
probe("work", (hit) => keys.add(hit.vars.key));
`;

const ITERATION = `import { hits, openRecording } from "${pathToFileURL(path.join(ROOT, "dist/index.js"))}";
let sum = 0;
for await (const hit of hits(await openRecording(process.argv[2]))) sum += hit.values.key + hit.values.serial;
console.log(sum);
`;

/** The script's best figure and the one-liner's. */
function counting(engine: string, calls: number, figure: (result: Run) => number): readonly [number, number] {
  fs.writeFileSync(inFolder("keys.ts"), HANDLER);
  const measure =
    (view: string, ...args: string[]) =>
    (): number => {
      const result = jsonRun(view, ...args, "--engine", engine, "--", ...work("flat", calls));
      assert.deepEqual(countsOf(result.records), byKey(calls));
      return figure(result);
    };
  return best(measure("run", "keys.ts"), measure("count", "work", "--by", "key"));
}

function handler(): Line[] {
  const costs = Object.entries({ jump: 4 * JUMPED, kernel: TRAPPED }).map(([engine, calls]): Line => {
    const [script, plain] = counting(engine, calls, cost);
    const title = `a TypeScript handler, \`${engine}\``;
    return { work: title, unit: "ns", sonde: script, other: ["the one-liner", plain], target: { within: 1.25 } };
  });
  const [script, plain] = counting("auto", KEYS, ({ ms }) => ms);
  return [
    ...costs,
    { work: "what a script adds to a whole run", unit: "ms", sonde: script - plain, target: { under: 100 } },
  ];
}

function library(): Line[] {
  const file = ours();
  fs.writeFileSync(inFolder("iterate.mjs"), ITERATION);
  const [iterated, printed] = best(
    () => {
      const result = run(process.execPath, "iterate.mjs", file);
      assert.equal(Number(result.stdout()), (MILLION * (KEYS - 1 + MILLION - 1)) / 2);
      return result.ms;
    },
    () => sonde("trace", "--json", "-i", file).ms,
  );
  const title = "iterate 1 M hits in the library";
  return [{ work: title, unit: "ms", sonde: iterated, other: ["`trace --json`", printed], target: { faster: 1 } }];
}

export const SCRIPT_ROWS: Rows = { handler, library };
