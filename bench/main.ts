/**
 * `npm run bench [ROW...]`: sonde beside its peers, as a Markdown table. A ROW is a name or its start, and
 * `ROUNDS` is how often each figure is measured. The status is 1 if a tool failed or its results were not exact.
 */
import os from "node:os";
import { HIT_ROWS } from "./hits.ts";
import { Lacking } from "./measure.ts";
import { READING_ROWS } from "./reading.ts";
import { RUN_ROWS } from "./runs.ts";
import { SCRIPT_ROWS } from "./scripts.ts";
import { format, HEADER, type Rows } from "./table.ts";

const ROWS: Rows = { ...HIT_ROWS, ...RUN_ROWS, ...SCRIPT_ROWS, ...READING_ROWS };
const NAMES = Object.keys(ROWS);

function choose(word: string): string[] {
  const names = word in ROWS ? [word] : NAMES.filter((name) => name.startsWith(word));
  if (names.length > 0) return names;
  console.error(`There is no row ${word}. The rows: ${NAMES.join(" ")}`);
  process.exit(1);
}

const words = process.argv.slice(2);
const chosen = words.length > 0 ? words.flatMap(choose) : NAMES;
// Ctrl-C ends the tool that is running, so its row fails and removes its probes before this is heard.
process.on("SIGINT", () => process.exit(130));

console.log(`${os.cpus().length} cores of ${os.cpus()[0]?.model}, Linux ${os.release()}, Node ${process.version}\n`);
console.log(HEADER);
for (const name of chosen) {
  try {
    for (const line of ROWS[name]!()) console.log(format(name, line));
  } catch (error) {
    const lacking = error instanceof Lacking;
    console.log(`| ${name} | ${lacking ? `skipped: it needs ${error.message}` : "**failed**"} | | | | | |`);
    if (!lacking) console.error(error instanceof Error ? error.message : error);
    if (!lacking) process.exitCode = 1;
  }
  await new Promise(setImmediate);
}
