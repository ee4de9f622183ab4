/** Runs the kernel tree's own tests of `perf probe` on perf and on sonde, in the guest. They are fetched, not kept. */
import fs from "node:fs";
import { expect } from "vitest";
import { guestTests } from "../guest/guest.ts";
import { cached } from "../guest/kernels.ts";

const SHIM = `#!/bin/sh
if [ "$1" = probe ]; then exec sonde "$@"; fi
exec perf "$@"
`;

const FETCH = `fresh download linux-source-6.12
  dpkg --fsys-tarfile ./*.deb | tar -xO --wildcards '*/linux-source-6.12.tar.xz' |
    tar -xJ --strip-components=4 --wildcards '*/tools/perf/tests/shell/*'`;

const test = guestTests("6.12");

for (const name of ["basic", "invalid_options", "line_semantics", "adding_blacklisted", "adding_kernel"]) {
  test(
    `base_probe's ${name} passes wherever it does with perf`,
    async (guest) => {
      fs.cpSync(`${cached("perf-tests-6.12", FETCH)}/shell`, `${guest.folder}/shell`, { recursive: true });
      fs.writeFileSync(`${guest.folder}/shim`, SHIM, { mode: 0o755 });
      const outcomes = async (command: string) => {
        const script = `cp -r shell /tmp/$$; cd /tmp/$$/base_probe; CMD_PERF=${command} bash test_${name}.sh`;
        const { stdout } = await guest.run(script, 1500);
        const checks = (verdict: string) =>
          [...stdout.matchAll(new RegExp(`^-- \\[ ${verdict} \\] -- (.*?)( \\(.*)?$`, "gm"))].map(
            ([, check = ""]) => check,
          );
        return {
          stdout,
          passed: checks("PASS"),
          failed: checks("FAIL").filter((check) => !/help message/.test(check)),
        };
      };
      const ours = await outcomes(`${guest.folder}/shim`);
      expect(ours.passed.length, ours.stdout).toBeGreaterThan(0);
      // perf takes the guest far longer, so it is asked only about failures.
      if (ours.failed.length > 0)
        expect((await outcomes("perf")).failed, ours.stdout).toEqual(expect.arrayContaining(ours.failed));
    },
    ["perf", "perl"],
  );
}
