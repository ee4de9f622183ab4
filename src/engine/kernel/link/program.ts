/** Links routines into one BPF program, which finds the row of the hook that was hit and runs its routine. */

import { X86 } from "../../../arch/registers.ts";
import { BREAKPOINT_LENGTH, savedRegisterOffset, THREAD_POINTER_MEMBER } from "../../../arch/x86/uprobes.ts";
import type { Routine } from "../../../compile/ebpf/instructions.ts";
import { PAGE_SIZE } from "../../../model/address.ts";
import { Assembler, imm, Label } from "./assembler.ts";
import {
  CONTEXT,
  Control,
  type Environment,
  type HookKind,
  type KeySource,
  ROW,
  Row,
  slotOffsets,
  type TaskFilter,
  type Writer,
} from "./conventions.ts";
import { allInstructions, writeRoutine } from "./routine.ts";
import { filterTask, findThreadInNamespace, followFromTask, type Member, passKey } from "./task.ts";

export interface Linkage extends HookKind {
  /** `Row.routine` is an index into these. */
  readonly routines: readonly Routine[];
  readonly rows: number;
  readonly filter?: TaskFilter;
}

/** While a tracefs uprobe is handled, `vaddr` points to what the event's dispatcher knows. */
export const UPROBE_OFFSET: readonly Member[] = [
  ["task_struct", "utask"],
  ["uprobe_task", "vaddr"],
  ["uprobe_dispatch_data", "tu"],
  ["trace_uprobe", "offset"],
];

function instructionPointer({ code }: Writer): void {
  code.load(8, 0, CONTEXT, savedRegisterOffset(X86.ip)!);
}

function askAboutHit({ code }: Writer, helper: "cookie" | "functionAddress"): void {
  code.move(1, CONTEXT);
  code.call(helper);
}

/** Each leaves the key in r0. */
const KEYS: Readonly<Record<KeySource, (writer: Writer) => void>> = {
  none: ({ code }) => code.move(0, imm(0)),
  cookie: (writer) => askAboutHit(writer, "cookie"),
  function: (writer) => askAboutHit(writer, "functionAddress"),
  fileOffset: (writer) => followFromTask(writer, ...UPROBE_OFFSET),
  pageOffset: (writer) => {
    instructionPointer(writer);
    writer.code.alu("and", 0, imm(PAGE_SIZE - 1));
  },
  address: (writer) => {
    instructionPointer(writer);
    writer.code.alu("sub", 0, imm(BREAKPOINT_LENGTH));
  },
};

export function registersRead({ code }: Routine): number[] {
  return allInstructions(code).flatMap((instruction) => (instruction.op === "register" ? instruction.number : []));
}

/** Starts a program's main function, with its context in place and the current thread known. */
export function startProgram(environment: Environment, space: HookKind["space"], frameSize: number): Writer {
  const slots = slotOffsets(frameSize);
  const saved = { to: slots.first, size: slots.second };
  const writer: Writer = { code: new Assembler(), frame: 10, slots, saved, space, environment };
  writer.code.move(CONTEXT, 1);
  findThreadInNamespace(writer);
  return writer;
}

export function countMiss({ code, environment }: Writer): void {
  code.mapValue(1, environment.memory, environment.control);
  code.move(2, imm(1));
  code.atomic("add", 1, Control.missed, 2);
}

export function linkProgram(environment: Environment, { space, key, routines, rows, filter }: Linkage): Assembler {
  const writer = startProgram(environment, space, Math.max(...routines.map((routine) => routine.frameSize)));
  const { code, frame, slots } = writer;
  const [leave, found] = [new Label(), new Label()];
  // 0 would hide the hit from everybody else who has the tracepoint open.
  const result = space === "tracepoint" ? 1 : 0;

  code.mapValue(1, environment.memory, environment.control);
  code.load(8, 1, 1, Control.enabled);
  code.branch("eq", 1, imm(0), leave);
  if (filter) filterTask(writer, filter, leave);
  KEYS[key](writer);
  passKey(writer, rows, 0);
  code.call("mapLookup");
  code.branch("ne", 0, imm(0), found);
  countMiss(writer);
  code.place(leave);
  code.exit(result);

  code.place(found);
  code.move(ROW, 0);
  code.store(8, frame, slots.context, CONTEXT);
  code.store(8, frame, slots.row, ROW);
  if (routines.some((routine) => registersRead(routine).includes(X86.fsBase))) {
    followFromTask(writer, ["task_struct", THREAD_POINTER_MEMBER]);
    code.store(8, frame, slots.threadPointer, 0);
  }
  code.load(8, 0, ROW, Row.routine);
  // A chain, so that no jump is longer than one routine.
  routines.forEach((routine, index) => {
    const next = new Label();
    if (index < routines.length - 1) code.branch("ne", 0, imm(index), next);
    writeRoutine(writer, routine.code);
    code.exit(result);
    code.place(next);
  });
  return code;
}
