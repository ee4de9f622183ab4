import fs from "node:fs";
import { expect, test } from "vitest";
import { ROOT, run, scratch, shell } from "../support/run.ts";

test("compiled code that the build did not leave is kept in the user's cache, and made again if it is cut", () => {
  const folder = scratch();
  shell(folder, 'cp -r "$ROOT/dist" "the copy"; rm "the copy"/*.code', { ROOT });
  const start = (cache: string) => {
    const ran = run(folder, [process.execPath, "the copy/sonde.cjs", "count", "--help"], { XDG_CACHE_HOME: cache });
    expect(ran).toMatchObject({ status: 0, stdout: expect.stringContaining("--by") });
  };
  start("/proc/unwritable");
  start(folder);
  const pack = `${folder}/sonde/code/${fs.readdirSync(`${folder}/sonde/code`)[0]}`;
  for (const size of [100_000, 0]) {
    fs.truncateSync(pack, size);
    start(folder);
    expect(fs.statSync(pack).size).toBeGreaterThan(100_000);
  }
});
