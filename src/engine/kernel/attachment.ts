/** One run of the kernel engine: its target, its shared memory and its hooks, from placing to removal. */

import type { Program } from "../../compile/program.ts";
import { BPF_F_MMAPABLE, createMap, MapType } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { MapFlag, MappedMemory, Protection } from "../../linux/memory.ts";
import { ProcessHandle } from "../../linux/pidfd.ts";
import { foreign } from "../../linux/syscall.ts";
import { PAGE_SIZE } from "../../model/address.ts";
import type { SideRecord } from "../../model/records.ts";
import type { Target } from "../../model/request.ts";
import type { HeldCommand } from "../../target/command.ts";
import { holdCommand } from "../command.ts";
import type { Attachment, AttachOptions } from "../engine.ts";
import { environmentOf } from "./environment.ts";
import { placeHooks } from "./hooks.ts";
import { Control } from "./link/conventions.ts";
import { Placing, type Tasks } from "./placing.ts";
import { SideRecords } from "./side-records.ts";

export class KernelAttachment implements Attachment {
  memory = new ArrayBuffer(0);
  pid?: number;
  ended = new Promise<number | undefined>(() => {});
  private control = new BigUint64Array(PAGE_SIZE / 8);
  private command?: HeldCommand;
  private process?: ProcessHandle;
  private mapped?: MappedMemory;
  private side?: SideRecords;
  private placing?: Placing;
  private state: "held" | "running" | "ended" = "held";
  private kernelMisses = 0;
  private detached?: Promise<void>;

  /** If it throws, `close` undoes what was done. */
  async place(program: Program, target: Target, options: AttachOptions): Promise<void> {
    const tasks = this.follow(target);
    const size = program.memorySize + PAGE_SIZE;
    using map = new Descriptor(
      createMap({ type: MapType.array, keySize: 4, valueSize: size, entries: 1, flags: BPF_F_MMAPABLE }),
    );
    this.mapped = new MappedMemory(size, Protection.read | Protection.write, MapFlag.shared, map.number);
    this.memory = foreign().koffi.view(BigInt(this.mapped.address), program.memorySize);
    this.control = new BigUint64Array(this.mapped.bytes, program.memorySize);
    this.side = new SideRecords(tasks, options);
    const environment = environmentOf(map.number, program.memorySize);
    this.placing = new Placing(program, environment, tasks);
    placeHooks(this.placing);
    await this.placing.ready();
    this.side.noteSlots();
    // Until now every hook has done nothing, so they all start at one moment.
    Atomics.store(this.control, Control.enabled / 8, 1n);
  }

  start(): void {
    if (this.state !== "held") return;
    this.state = "running";
    this.command?.release();
  }

  sideRecords(): SideRecord[] {
    return this.side?.take() ?? [];
  }

  missed(): number {
    if (!this.detached) this.kernelMisses = this.placing?.missed() ?? 0;
    return this.kernelMisses + Number(Atomics.load(this.control, Control.missed / 8));
  }

  detach(): Promise<void> {
    this.detached ??= this.remove();
    return this.detached;
  }

  async close(): Promise<void> {
    if (this.state === "held") await this.command?.kill();
    await this.detach();
    this.control = this.control.slice();
    for (const part of [this.side, this.mapped, this.process, this.command]) part?.[Symbol.dispose]();
  }

  private follow(target: Target): Tasks {
    if (target.kind === "system") return target;
    if (target.kind === "command") this.command = holdCommand(target.argv);
    else this.process = new ProcessHandle(target.pid);
    this.pid = (this.command ?? this.process)!.pid;
    this.ended = this.command?.ended ?? this.process!.ended().then(() => undefined);
    this.ended.then(
      () => (this.state = "ended"),
      () => {},
    );
    return { kind: target.kind, pid: this.pid };
  }

  private async remove(): Promise<void> {
    Atomics.store(this.control, Control.enabled / 8, 0n);
    try {
      this.missed();
    } finally {
      // Breakpoints in a process that has ended slow nobody.
      await this.placing?.remove(this.state !== "ended");
    }
    await this.side?.settle();
  }
}
