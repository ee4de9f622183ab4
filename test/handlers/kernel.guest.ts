import { expect } from "vitest";
import type { GuestSuite } from "../guest/guest.ts";
import { quote } from "../guest/machine.ts";
import { ROOT } from "../support/run.ts";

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
}) satisfies GuestSuite;
