import fs from "node:fs";
import { expect } from "vitest";
import type { GuestSuite } from "../guest/guest.ts";
import { quote } from "../guest/machine.ts";
import { jsonLines, ROOT } from "../support/run.ts";

const TRACEPOINTS = `import { emit, sums, tracepoint } from "sonde";
const bytes = sums("bytes");
tracepoint("syscalls:sys_enter_write", (hit) => {
  if (hit.vars.fd === 1) bytes.add(hit.vars.count, hit.comm);
});
tracepoint("sched:sched_process_exec", (hit) => {
  const { filename, pid } = hit.vars;
  if (filename.endsWith("/dd")) emit({ filename, own: pid === hit.pid });
});`;

export default (({ newest }) => {
  newest("kernel-opens.ts shows each path with its descriptor or its error", async (guest) => {
    const script = quote(`${ROOT}/examples/kernel-opens.ts`);
    const output = await guest.shell(
      `sonde run ${script} -- sh -c 'cat /dev/null /nowhere /proc/uptime >/dev/null; true'`,
    );
    expect(output).toMatch(/^\d+ "cat" "\/dev\/null" 3$/m);
    expect(output).toMatch(/^\d+ "cat" "\/nowhere" ENOENT$/m);
    expect(output).not.toContain("/proc/");
  });

  newest("handlers on tracepoints read their fields", async (guest) => {
    fs.writeFileSync(`${guest.folder}/script.ts`, TRACEPOINTS);
    const command = "sh -c 'dd if=/dev/zero of=/dev/null bs=12345 count=3 status=none; /bin/true'";
    expect(jsonLines(await guest.shell(`sonde run --json script.ts -- ${command}`))).toMatchObject([
      { type: "hit", event: "sched_process_exec", values: { filename: "/usr/bin/dd", own: true } },
      { key: ["dd"], sum: 3 * 12345 },
      { type: "summary", engine: "kernel", lost: 0 },
    ]);
  });
}) satisfies GuestSuite;
