/**
 * Keeps a map of a COMMAND's tasks, for hooks in the kernel, whose programs run whatever task hits them.
 * The keys are the addresses of the tasks' structures, which mean the same in every pid namespace.
 * The values are for `ForkGuard`.
 */
import { BPF_F_NO_PREALLOC, createMap, MapType } from "../../linux/bpf.ts";
import { imm, type Label } from "./link/assembler.ts";
import { CONTEXT, type TaskFilter, type Writer } from "./link/conventions.ts";
import { countMiss } from "./link/program.ts";
import { filterTask, passKey } from "./link/task.ts";
import type { Placing } from "./placing.ts";
import { runAt } from "./tracepoints.ts";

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
function addIf(writer: Writer, map: number, filter: TaskFilter, done: Label): void {
  const { code, frame, slots } = writer;
  filterTask(writer, filter, done);
  passTask(writer, map);
  code.store(8, frame, slots.second, imm(0));
  code.address(3, frame, slots.second);
  code.move(4, imm(0));
  code.call("mapUpdate");
  code.branch("eq", 0, imm(0), done);
  countMiss(writer);
}

/** The held process joins when it execs the COMMAND, so that nothing of sonde's launcher counts. */
export function trackDescendants(placing: Placing, pid: number): number {
  const map = placing.descriptors.keep(
    createMap({ type: MapType.hash, keySize: 8, valueSize: 8, entries: TASK_LIMIT, flags: BPF_F_NO_PREALLOC }),
  );
  runAt(placing, "sched_process_exec", 0, (writer, done) => addIf(writer, map, { kind: "only", pid }, done));
  runAt(placing, "sched_process_free", 0, (writer) => remove(writer, map));
  runAt(placing, "task_newtask", 0, (writer, done) => {
    // The structure may have been a member's, if the kernel skipped the program for its end.
    remove(writer, map);
    addIf(writer, map, { kind: "members", map }, done);
  });
  return map;
}
