import fs from "node:fs";
import { expect } from "vitest";
import type { GuestSuite } from "./guest.ts";

export default (({ both }) => {
  both("the guest runs the wanted kernel, with kprobes and without a network card", async (guest) => {
    fs.writeFileSync(`${guest.folder}/in`, "from the host");
    const script = "uname -r; ls /sys/class/net; ls /sys/kernel/tracing/kprobe_events; cp in out; echo oh >&2; exit 3";
    expect(await guest.run(script)).toEqual({
      status: 3,
      stdout: `${guest.release}\nlo\n/sys/kernel/tracing/kprobe_events\n`,
      stderr: "oh\n",
    });
    expect(fs.readFileSync(`${guest.folder}/out`, "utf8")).toBe("from the host");
  });
}) satisfies GuestSuite;
