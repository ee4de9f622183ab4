/** Takes the commands out of the manual, so that tests run them as they are printed. */
import fs from "node:fs";
import path from "node:path";
import { ROOT, SONDE, scratch } from "../support/run.ts";

/** The `sh` blocks of the part of a page whose heading starts so. */
export function commandsOf(page: string, heading: string): string[] {
  const parts = fs.readFileSync(path.join(ROOT, "docs", page), "utf8").split(/^#{1,2} (?=\w)/m);
  const blocks = parts.find((part) => part.startsWith(heading))?.match(/(?<=^```sh\n).*?(?=^```)/gms);
  if (!blocks) throw new Error(`${page} has no commands under "${heading}"`);
  return blocks;
}

/** An environment in which `sonde` is the built command. */
export function withSonde(): Record<string, string> {
  const folder = scratch({ sonde: `#!/bin/sh\nexec '${process.execPath}' '${SONDE}' "$@"\n` });
  fs.chmodSync(path.join(folder, "sonde"), 0o755);
  return { PATH: `${folder}:${process.env.PATH}` };
}
