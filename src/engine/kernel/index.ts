/** The kernel engine: routines run as BPF programs at uprobes, kprobes and tracepoints. */
import { processOf } from "../../linux/proc.ts";
import type { Engine } from "../engine.ts";
import { clearOrphans } from "../jump/leftovers.ts";
import { KernelAttachment } from "./attachment.ts";
import { unplaceable } from "./hooks.ts";
import { explained, unavailable } from "./obstacles.ts";

export const kernelEngine: Engine = {
  name: "kernel",
  traits: { floatRegisters: false, lazyMemory: false },
  unavailable,
  unplaceable,
  async attach(program, given, options) {
    const target = given.kind === "process" ? { ...given, pid: processOf(given.pid) } : given;
    if (target.kind === "process") await clearOrphans(target.pid);
    const attachment = new KernelAttachment();
    try {
      await attachment.place(program, target, options);
    } catch (error) {
      await attachment.close();
      throw explained(error, target);
    }
    return attachment;
  },
};
