/** Finds out what works on this machine for this user, by trying it. */
import fs from "node:fs";
import path from "node:path";
import type { EngineName } from "../engine/engine.ts";
import { SondeError } from "../model/errors.ts";
import type { Finding } from "../model/listing.ts";
import type { Target } from "../model/request.ts";
import { kernelDebugAdvice } from "../target/kernel/files.ts";
import { loadEngine, requireLiveTracing } from "./engines.ts";
import { Lookup } from "./lookup.ts";
import { results } from "./reading.ts";
import { startSession } from "./session.ts";

/** Where sudo looks for programs, whatever the user's PATH is. */
const SECURE_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/** A program that every Linux has, and a function that it calls once. */
const TRIAL = { kind: "command", argv: ["/bin/sh", "-c", ":"] } as const;
const TRIAL_PROBE = "__libc_start_main";

const quoted = (word: string): string => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

async function trial(engine: EngineName): Promise<void> {
  await using session = await startSession({
    probes: [{ text: TRIAL_PROBE }],
    target: TRIAL,
    engine,
    collect: "counts",
  });
  const { hits } = (await results(session)).summary;
  if (hits !== 1)
    throw new SondeError(`a trial probe saw ${hits} calls instead of 1`, "Report this as a bug in sonde.");
}

async function available(engine: EngineName, target: Target): Promise<void> {
  requireLiveTracing();
  const obstacle = (await loadEngine(engine)).unavailable(target);
  if (obstacle) throw new SondeError(obstacle.cause, obstacle.next);
}

async function kernelProbes(): Promise<void> {
  if (!fs.existsSync("/sys/bus/event_source/devices/kprobe")) {
    throw new SondeError(
      "this kernel has no kprobes; its tracepoints still work, with -e",
      "Boot a kernel with CONFIG_KPROBES.",
    );
  }
  await available("kernel", { kind: "system" });
}

async function kernelVariables(): Promise<void> {
  const { binary } = await new Lookup({ dryRun: true }).subjectOf({ kind: "kernel" });
  if (binary.dwarf) return;
  const typed = fs.existsSync("/sys/kernel/btf/vmlinux") ? "; BTF still gives functions and their parameters" : "";
  throw new SondeError(`there is no vmlinux with debug information${typed}`, kernelDebugAdvice());
}

function libraryVariables(): void {
  const libc = [...new Lookup({ target: TRIAL }).files()].find(({ name }) => /\/(libc[.-]|ld-musl)/.test(name));
  if (libc && !libc.dwarf)
    throw new SondeError(`${libc.name} has no debug information; $arg1 still works`, libc.debugAdvice());
}

function underSudo(): void {
  const lacking = ["node", "sonde"].filter(
    (name) => !SECURE_PATH.some((folder) => fs.existsSync(path.join(folder, name))),
  );
  if (lacking.length === 0) return;
  const command = ["sudo", process.execPath, path.join(__dirname, "sonde.cjs")].map(quoted).join(" ");
  throw new SondeError(`sudo does not find ${lacking.join(" or ")} on its own PATH`, `${command} …`);
}

const CHECKS: Readonly<Record<string, () => unknown>> = {
  "jump engine": () => trial("jump"),
  "jump engine with -p": () => available("jump", { kind: "process", pid: process.pid }),
  "kernel engine": () => trial("kernel"),
  "kernel probes": kernelProbes,
  "kernel lines and locals": kernelVariables,
  "C library variables": libraryVariables,
  "sudo sonde": underSudo,
};

export async function examine(): Promise<Finding[]> {
  const findings: Finding[] = [];
  for (const [what, check] of Object.entries(CHECKS)) {
    try {
      await check();
      findings.push({ what, works: true });
    } catch (error) {
      if (!(error instanceof SondeError)) throw error;
      const cause = error.message.replace(/^the \w+ engine cannot do this: /, "");
      findings.push({ what, works: false, cause, next: error.next });
    }
  }
  return findings;
}
