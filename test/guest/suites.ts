/** Gathers every `*.guest.ts` suite, so that they share one boot. */
import { type GuestSuite, type GuestTest, guestTests } from "./guest.ts";
import type { KernelVersion } from "./kernels.ts";

/** It leaves the kernel locked down for good. */
const LAST = "lockdown.guest.ts";

/** The long suite runs what the quick one leaves out. */
export async function runSuites(version: KernelVersion, length: "quick" | "long"): Promise<void> {
  const test = guestTests(version);
  const suites = Object.entries(import.meta.glob<GuestSuite>("../**/*.guest.ts", { import: "default" }));
  for (const [file, load] of suites.sort(([a], [b]) => Number(a.endsWith(LAST)) - Number(b.endsWith(LAST)))) {
    const suite = await load();
    const when =
      (quick: boolean): GuestTest =>
      (name, ...rest) =>
        quick === (length === "quick") && test(`${file.replace(/^[./]+|\.guest\.ts$/g, "")}: ${name}`, ...rest);
    suite({ both: when(true), newest: when(version === "6.12"), long: when(false), version });
  }
}
