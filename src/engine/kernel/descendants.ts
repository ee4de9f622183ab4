/**
 * Keeps a map of a COMMAND's tasks, for hooks in the kernel, whose programs run whatever task hits them.
 * The keys are the addresses of the tasks' structures, which mean the same in every pid namespace.
 * The values are for `ForkGuard`.
 */
import { createMap, linkRawTracepoint, MapType, ProgramType } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { imm, Label } from "./link/assembler.ts";
import { CONTEXT, type TaskFilter, type Writer } from "./link/conventions.ts";
import { countMiss, startProgram } from "./link/program.ts";
import { filterTask, passKey } from "./link/task.ts";
import { load } from "./loader.ts";
import type { Placing } from "./placing.ts";

/** Tasks alive at once. Each one beyond counts as a lost hit. */
const TASK_LIMIT = 65536;

/** The first argument of each of these tracepoints is a task. */
function passTask(writer: Writer, map: number): void {
  writer.code.load(8, 0, CONTEXT, 0);
  passKey(writer, map, 0);
}

function remove(writer: Writer, map: number): void {
  passTask(writer, map);
  writer.code.call("mapDelete");
}

/** Adds the task if the current one passes the filter. */
function addIf(writer: Writer, map: number, filter: TaskFilter): void {
  const { code, frame, slots } = writer;
  const done = new Label();
  filterTask(writer, filter, done);
  passTask(writer, map);
  code.store(8, frame, slots.second, imm(0));
  code.address(3, frame, slots.second);
  code.move(4, imm(0));
  code.call("mapUpdate");
  code.branch("eq", 0, imm(0), done);
  countMiss(writer);
  code.place(done);
}

/** The held process joins when it execs the COMMAND, so that nothing of sonde's launcher counts. */
export function trackDescendants({ descriptors, environment }: Placing, pid: number): number {
  const map = descriptors.keep(createMap({ type: MapType.hash, keySize: 8, valueSize: 8, entries: TASK_LIMIT }));
  const members = { kind: "members", map } as const;
  const steps: Record<string, (writer: Writer) => void> = {
    sched_process_exec: (writer) => addIf(writer, map, { kind: "only", pid }),
    sched_process_free: (writer) => remove(writer, map),
    task_newtask: (writer) => {
      // The structure may have been a member's, if the kernel skipped the program for its end.
      remove(writer, map);
      addIf(writer, map, members);
    },
  };
  for (const [tracepoint, write] of Object.entries(steps)) {
    const writer = startProgram(environment, "tracepoint", 0);
    write(writer);
    writer.code.exit(0);
    using program = new Descriptor(load(writer.code, { type: ProgramType.rawTracepoint }));
    descriptors.keep(linkRawTracepoint(program.number, tracepoint));
  }
  return map;
}
