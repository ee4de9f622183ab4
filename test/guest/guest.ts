/**
 * Tests on kernels that have kprobes. A file named `*.guest.ts`, anywhere under `test/`, exports a
 * `GuestSuite` as its default. All suites share one boot of each kernel, made when the first test needs it:
 *
 *     npx vitest run test/guest/linux-6.12 -t 'part of a name'
 *
 * Code runs some 20 times slower in the guest, so build fixtures and read recordings on the host.
 */
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { afterAll, test } from "vitest";
import { needs } from "../support/needs.ts";
import { ROOT, SONDE, scratch } from "../support/run.ts";
import { type KernelFiles, type KernelVersion, kernelFiles } from "./kernels.ts";
import { MACHINE_NEEDS, Machine, type Outcome, quote } from "./machine.ts";

/** What one test has of the guest. */
export interface Guest extends KernelFiles {
  /** An empty folder for this test, which host and guest both see at this path. */
  readonly folder: string;
  /** Runs bash text as root in `folder`, with `sonde` on the PATH. A guest that overruns is booted anew. */
  run(script: string, seconds?: number): Promise<Outcome>;
  /** The same for text whose every command must succeed. Gives its output. */
  shell(script: string, seconds?: number): Promise<string>;
}

/** `wanted` is passed to `needs`. */
export type GuestTest = (name: string, body: (guest: Guest) => Promise<void>, wanted?: string[]) => void;

/** Each start of sonde takes the guest seconds, so `npm test` runs a test only where it tells most. */
export interface GuestTests {
  /** On both kernels. */
  readonly both: GuestTest;
  /** On the newer one. The long suite has it on the older. */
  readonly newest: GuestTest;
  /** On both kernels, in the long suite. */
  readonly long: GuestTest;
  readonly version: KernelVersion;
}

export type GuestSuite = (tests: GuestTests) => void;

/** Shell text that runs `script` where no debug file of the kernel can be found. */
export function withoutDebugFiles(script: string): string {
  return `unshare --mount bash -ec ${quote(`mount -t tmpfs none /usr/lib/debug\n${script}`)}`;
}

const SCRIPT_SECONDS = 300;
const TEST_MILLISECONDS = 3_600_000;

/** V8 would copy its built-in code to a new place at each start, and QEMU would translate all of it again. */
const NODE = [process.execPath, "--no-short-builtin-calls", "--single-threaded"];

/** Puts `sonde` into a folder. It starts a copy of the build, since compiled code is good only for one set of flags. */
function installSonde(folder: string): void {
  const command = [...NODE, path.join(folder, "dist", path.basename(SONDE))].map(quote).join(" ");
  fs.writeFileSync(path.join(folder, "sonde"), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
  fs.cpSync(path.dirname(SONDE), path.join(folder, "dist"), { recursive: true });
  fs.symlinkSync(fs.realpathSync(path.join(ROOT, "node_modules")), path.join(folder, "node_modules"));
  execFileSync(path.join(folder, "sonde"), ["--version"], { env: { SONDE_BUILDING: "1" } });
}

/** Gives a `test` whose tests all run in one guest. Call it once in a test file. */
export function guestTests(version: KernelVersion): GuestTest {
  const writable = scratch();
  const environment = `export HOME=/root PATH=${quote(`${writable}:${path.dirname(process.execPath)}`)}:/usr/sbin:/usr/bin`;
  let machine: Machine | undefined;
  afterAll(() => machine?.stop());

  async function runIn(kernel: KernelFiles, script: string, seconds: number): Promise<Outcome> {
    try {
      if (!machine) {
        if (!fs.existsSync(path.join(writable, "sonde"))) installSonde(writable);
        machine = new Machine(kernel, writable);
        await machine.boot();
      }
      return await machine.run(script, seconds);
    } catch (error) {
      await machine?.stop();
      machine = undefined;
      throw error;
    }
  }

  return (name, body, wanted = []) =>
    test(name, { timeout: TEST_MILLISECONDS }, async (context) => {
      needs(context, ...MACHINE_NEEDS, ...wanted);
      const kernel = kernelFiles(context, version);
      const folder = fs.mkdtempSync(path.join(writable, "test-"));
      fs.chmodSync(folder, 0o777);
      const run = (script: string, seconds = SCRIPT_SECONDS): Promise<Outcome> =>
        runIn(kernel, `${environment}\ncd ${quote(folder)}\n${script}\n`, seconds);
      const shell = async (script: string, seconds?: number): Promise<string> => {
        const { status, stdout, stderr } = await run(`set -e\n${script}`, seconds);
        if (status !== 0) throw new Error(`${script}\nended with ${status}:\n${stdout}${stderr}`);
        return stdout;
      };
      await body({ ...kernel, folder, run, shell });
    });
}
