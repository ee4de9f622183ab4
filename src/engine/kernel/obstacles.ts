/** What keeps this user on this machine from the kernel engine, and the kernel's refusals in plain words. */
import fs from "node:fs";
import { createMap, MapType } from "../../linux/bpf.ts";
import { readStatus } from "../../linux/proc.ts";
import { SystemError } from "../../linux/syscall.ts";
import { appendTo, lockdown } from "../../linux/tracefs.ts";
import { EngineRefusal, NO_DESCRIPTORS, SondeError } from "../../model/errors.ts";
import type { Target } from "../../model/request.ts";
import type { Obstacle } from "../engine.ts";

const Capability = { CAP_SYS_ADMIN: 21n, CAP_PERFMON: 38n, CAP_BPF: 39n } as const;
const AS_ROOT = "Run sonde with sudo.";
const KERNEL_ENOTSUPP = 524;

function lackingCapabilities(): string[] {
  const effective = BigInt(`0x${readStatus("self").get("CapEff") ?? 0}`);
  const has = (name: keyof typeof Capability): boolean => ((effective >> Capability[name]) & 1n) === 1n;
  return has("CAP_SYS_ADMIN") ? [] : (["CAP_BPF", "CAP_PERFMON"] as const).filter((name) => !has(name));
}

function systemObstacle(code: string | undefined, message: string): Obstacle | undefined {
  switch (code) {
    case "EPERM":
    case "EACCES":
      return {
        cause: `the kernel does not allow it (${message})`,
        next: "Run sonde as root; in a container, start it with --privileged.",
      };
    case "ENOSYS":
      return { cause: `this kernel lacks what is needed (${message})`, next: "Use one with BPF and perf events." };
    case "EMFILE":
    case "ENFILE":
      return NO_DESCRIPTORS;
    case "ENOMEM":
      return { cause: `the kernel has too little memory for the probes (${message})`, next: "Use fewer probes." };
    default:
      return undefined;
  }
}

export function unavailable(target: Target): Obstacle | undefined {
  if (process.platform !== "linux" || process.arch !== "x64") return { cause: "it runs only on x86-64 Linux" };
  const lacking = lackingCapabilities();
  if (lacking.length > 0) {
    const next = process.getuid?.() === 0 ? "Start the container with --privileged." : AS_ROOT;
    return { cause: `this user lacks ${lacking.join(" and ")}`, next };
  }
  const locked = lockdown();
  if (locked) return { cause: locked.message, next: locked.next };
  try {
    fs.closeSync(createMap({ type: MapType.hash, keySize: 8, valueSize: 8, entries: 1 }));
    if (target.kind === "command") fs.closeSync(appendTo("dynamic_events"));
  } catch (error) {
    const refusal = explained(error, target);
    if (!(refusal instanceof SondeError)) throw error;
    return { cause: refusal.message, next: refusal.next };
  }
  return undefined;
}

/** The error to show for a failure while attaching. */
export function explained(error: unknown, target: Target): unknown {
  if (error instanceof SondeError || !(error instanceof Error)) return error;
  const { code } = error as NodeJS.ErrnoException;
  if (code === "ESRCH") {
    return new SondeError(
      target.kind === "process" ? `there is no process ${target.pid}` : "the command was killed before it started",
    );
  }
  if (error instanceof SystemError && error.errno === KERNEL_ENOTSUPP) {
    return new EngineRefusal("the kernel cannot probe one of the instructions", "Probe the next line or instruction.");
  }
  const obstacle = systemObstacle(code, error.message);
  if (obstacle) return new EngineRefusal(obstacle.cause, obstacle.next);
  return error instanceof SystemError ? new EngineRefusal(`the kernel refused the probes (${error.message})`) : error;
}
