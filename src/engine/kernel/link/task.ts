/** Code that finds out about the current task: its ids in sonde's pid namespace, and its kernel structures. */
import type { Register } from "../../../compile/ebpf/instructions.ts";
import { SondeError } from "../../../model/errors.ts";
import { imm, Label } from "./assembler.ts";
import { SCRATCH, type TaskFilter, type Writer } from "./conventions.ts";

/** Sonde's pid namespace may lie this far below the first, where it traces tasks in namespaces below its own. */
const NAMESPACE_DEPTH = 4;
const UPID_SIZE = 16;

export type Member = readonly [struct: string, path: string];

function offsetOf({ environment }: Writer, [struct, path]: Member): number {
  const offset = environment.offsetOf(struct, path);
  if (offset === undefined) throw new SondeError(`the kernel's BTF does not describe ${struct}.${path}`);
  return offset;
}

/** Reads a member of the kernel structure that `base` points to, into r0. */
function readMember(writer: Writer, base: Register, member: Member, size: 4 | 8 = 8, extra = 0): void {
  readKernel(writer, base, offsetOf(writer, member) + extra, size);
}

/** Reads into r0. What is unreadable gives 0. */
export function readKernel({ code, frame, slots }: Writer, base: Register, offset: number, size: 4 | 8): void {
  code.address(3, base, offset);
  code.address(1, frame, slots.first);
  code.move(2, imm(size));
  code.call("readKernel");
  code.load(size, 0, frame, slots.first);
}

/** Follows a chain of pointers from the current `task_struct`, into r0. */
export function followFromTask(writer: Writer, ...members: Member[]): void {
  writer.code.call("task");
  for (const member of members) readMember(writer, 0, member);
}

/** Leaves `pid << 32 | tid` in its slot: 0 for a task that sonde's namespace cannot see. */
export function findThreadInNamespace(writer: Writer): void {
  const { code, frame, slots, environment } = writer;
  const { namespace } = environment;
  if (!namespace) return;
  const found = new Label();
  code.constant(1, BigInt(namespace.device));
  code.constant(2, BigInt(namespace.inode));
  code.address(3, frame, slots.thread);
  code.move(4, imm(8));
  code.call("namespacePidAndTgid");
  if (environment.offsetOf("pid", "numbers") === undefined) return;
  code.branch("eq", 0, imm(0), found);
  // The helper answers only for a task whose own namespace it is. One further down has a number at each level.
  followFromTask(writer, ["task_struct", "thread_pid"]);
  code.move(SCRATCH, 0);
  for (let level = 1; level <= NAMESPACE_DEPTH; level++) {
    const next = new Label();
    readMember(writer, SCRATCH, ["pid", "level"], 4);
    code.branch("leu", 0, imm(level), found);
    readMember(writer, SCRATCH, ["pid", "numbers"], 8, level * UPID_SIZE + offsetOf(writer, ["upid", "ns"]));
    readMember(writer, 0, ["pid_namespace", "ns.inum"], 4);
    code.constant(1, BigInt(namespace.inode));
    code.branch("ne", 0, 1, next);
    readMember(writer, SCRATCH, ["pid", "numbers"], 4, level * UPID_SIZE);
    code.store(4, frame, slots.thread, 0);
    followFromTask(writer, ["task_struct", "group_leader"], ["task_struct", "thread_pid"]);
    readMember(writer, 0, ["pid", "numbers"], 4, level * UPID_SIZE);
    code.store(4, frame, slots.thread + 4, 0);
    code.jump(found);
    code.place(next);
  }
  code.place(found);
}

/** Gives `pid << 32 | tid` in r0. `findThreadInNamespace` must have run. */
export function currentThread({ code, frame, slots, environment }: Writer): void {
  if (environment.namespace) code.load(8, 0, frame, slots.thread);
  else code.call("pidAndTgid");
}

/** Sets r1 and r2 up for a helper that takes a map and a key, from a key in a register. */
export function passKey({ code, frame, slots }: Writer, map: number, key: Register): void {
  code.store(8, frame, slots.first, key);
  code.map(1, map);
  code.address(2, frame, slots.first);
}

/** Jumps to `outside` unless the current task passes the filter. */
export function filterTask(writer: Writer, filter: TaskFilter, outside: Label): void {
  const { code } = writer;
  if (filter.kind === "members") {
    code.call("task");
    passKey(writer, filter.map, 0);
    code.call("mapLookup");
    code.branch("eq", 0, imm(0), outside);
  } else {
    currentThread(writer);
    code.alu("shr", 0, imm(32));
    code.branch(filter.kind === "only" ? "ne" : "eq", 0, imm(filter.pid), outside);
  }
}
