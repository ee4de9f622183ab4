/** Gathers every `*.guest.ts` suite, so that they share one boot. */
import { describe } from "vitest";
import { type GuestSuite, guestTests } from "./guest.ts";
import type { KernelVersion } from "./kernels.ts";

export async function runSuites(version: KernelVersion): Promise<void> {
  const test = guestTests(version);
  const suites = import.meta.glob<GuestSuite>("../**/*.guest.ts", { import: "default" });
  for (const [file, load] of Object.entries(suites)) {
    const suite = await load();
    describe(file.replace(/^[./]+|\.guest\.ts$/g, ""), () => suite(test, version));
  }
}
