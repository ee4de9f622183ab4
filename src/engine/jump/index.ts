/** The jump engine: hooks are jumps to trampolines inside the traced process. See docs/jump-engine.md. */
import fs from "node:fs";
import { hasSpareDescriptors } from "../../linux/descriptor.ts";
import { readProc } from "../../linux/proc.ts";
import { EngineRefusal, NO_DESCRIPTORS } from "../../model/errors.ts";
import type { Target } from "../../model/request.ts";
import type { Engine, Obstacle } from "../engine.ts";
import { JumpAttachment } from "./attachment.ts";
import { catalogOf } from "./catalog.ts";

const YAMA = "/proc/sys/kernel/yama/ptrace_scope";
/** Asked for beforehand, since running out later could leave jumps that cannot be removed. */
const DESCRIPTORS = 12;
const Scope = { children: 1, admin: 2, none: 3 } as const;

function yamaObstacle(target: Target): Obstacle | undefined {
  const scope = fs.existsSync(YAMA) ? Number(fs.readFileSync(YAMA, "utf8")) : 0;
  if (scope === Scope.none) return { cause: `ptrace is switched off until the next boot (${YAMA})` };
  if (process.geteuid?.() === 0 || scope < (target.kind === "command" ? Scope.admin : Scope.children)) return undefined;
  return {
    cause: `the kernel does not let this user attach to the process (${YAMA})`,
    next: "sudo sysctl kernel.yama.ptrace_scope=0",
  };
}

function processObstacle(pid: number): Obstacle | undefined {
  try {
    readProc(pid, "auxv");
    return undefined;
  } catch {
    return { cause: `process ${pid} belongs to another user`, next: "Run sonde with sudo." };
  }
}

function unavailable(target: Target): Obstacle | undefined {
  if (process.platform !== "linux" || process.arch !== "x64") return { cause: "it needs Linux on x86-64" };
  if (target.kind === "system") return { cause: "it traces one program, not the whole machine" };
  if (fs.readlinkSync("/proc/self") !== `${process.pid}`) {
    return { cause: "/proc is that of another pid namespace", next: "mount -t proc proc /proc" };
  }
  if (!hasSpareDescriptors(DESCRIPTORS)) return NO_DESCRIPTORS;
  if (target.kind === "process") return processObstacle(target.pid) ?? yamaObstacle(target);
  if (/[=,]SHSTK/.test(process.env.GLIBC_TUNABLES ?? "")) {
    return { cause: "GLIBC_TUNABLES asks for shadow stacks, which a moved call would upset" };
  }
  return yamaObstacle(target);
}

export const jumpEngine: Engine = {
  name: "jump",
  traits: { floatRegisters: true, lazyMemory: true, inProcess: true },
  unavailable,
  unplaceable: (program) => catalogOf(program).refusals(),
  async attach(program, target, options) {
    const obstacle = unavailable(target);
    const [reason = obstacle?.cause] = catalogOf(program).refusals().values();
    if (reason !== undefined) throw new EngineRefusal(reason, obstacle?.next);
    const attachment = new JumpAttachment(program, target.kind === "command", options);
    try {
      if (target.kind === "command") await attachment.launch(target.argv);
      else if (target.kind === "process") await attachment.join(target.pid);
      return attachment;
    } catch (error) {
      await attachment.close();
      throw error;
    }
  },
};
