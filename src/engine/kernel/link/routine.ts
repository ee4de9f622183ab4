/** Turns a routine's instructions into the kernel's eBPF. A loop becomes a callback of `bpf_loop`. */
import { X86 } from "../../../arch/registers.ts";
import { savedRegisterOffset } from "../../../arch/x86/uprobes.ts";
import type { Instruction, Operand, Register } from "../../../compile/ebpf/instructions.ts";
import { Assembler, imm, Label } from "./assembler.ts";
import { CONTEXT, forget, OUTER_FRAME, ROW, Row, SCRATCH, type Writer } from "./conventions.ts";
import { SERVICES } from "./services.ts";

const Callback = { again: 0, stop: 1 } as const;

/** The label at the end of a routine. */
const END = Number.MIN_SAFE_INTEGER;

/** The labels of one function. Those that it never places lie outside the loop that it is. */
class Labels {
  readonly open = new Map<number, Label>();

  get(id: number): Label {
    if (!this.open.has(id)) this.open.set(id, new Label());
    return this.open.get(id)!;
  }

  place(code: Assembler, id: number): void {
    code.place(this.get(id));
    this.open.delete(id);
  }
}

/** Every instruction of some code, those in its loops too. */
export function allInstructions(code: readonly Instruction[]): Instruction[] {
  return code.flatMap((instruction) =>
    instruction.op === "loop" ? [instruction, ...allInstructions(instruction.body)] : instruction,
  );
}

export function writeRoutine(writer: Writer, instructions: readonly Instruction[]): void {
  const labels = new Labels();
  for (const instruction of instructions) write(writer, labels, instruction);
  labels.place(writer.code, END);
}

function write(writer: Writer, labels: Labels, instruction: Instruction): void {
  const { code, frame } = writer;
  const mapped = <Given extends Operand>(operand: Given): Given | Register => (operand === 10 ? frame : operand);
  switch (instruction.op) {
    case "alu":
      code.alu(instruction.operation, instruction.dst, mapped(instruction.src));
      break;
    case "constant":
      code.constant(instruction.dst, instruction.value);
      break;
    case "load":
      code.load(instruction.size, instruction.dst, mapped(instruction.base), instruction.offset);
      break;
    case "store":
      code.store(instruction.size, mapped(instruction.base), instruction.offset, mapped(instruction.src));
      break;
    case "atomic":
      code.atomic(instruction.operation, mapped(instruction.base), instruction.offset, instruction.src);
      break;
    case "branch":
      code.branch(instruction.test, instruction.left, instruction.right, labels.get(instruction.target));
      break;
    case "jump":
      code.jump(labels.get(instruction.target));
      break;
    case "label":
      labels.place(code, instruction.id);
      break;
    case "loop":
      writeLoop(writer, labels, instruction.body);
      break;
    case "register":
      writeRegister(writer, instruction.dst, instruction.number);
      break;
    case "given":
      GIVEN[instruction.name](writer, instruction.dst);
      break;
    case "service":
      SERVICES[instruction.name](writer);
      break;
    case "forget":
      forget(writer, instruction.dst);
      break;
    default:
      instruction satisfies never;
  }
}

/** The callback leaves in a slot which way it left the loop, counting from 1, and its caller goes on from there. */
function writeLoop(writer: Writer, outerLabels: Labels, body: readonly Instruction[]): void {
  const { code, frame, slots } = writer;
  const inner = new Assembler();
  const labels = new Labels();
  const leave = (way: number, result: number): void => {
    inner.move(0, imm(way));
    inner.store(8, OUTER_FRAME, slots.first, 0);
    inner.exit(result);
  };
  inner.move(OUTER_FRAME, 2);
  inner.load(8, CONTEXT, OUTER_FRAME, slots.context);
  inner.load(8, ROW, OUTER_FRAME, slots.row);
  const inside: Writer = { ...writer, code: inner, frame: OUTER_FRAME, saved: { to: -8, size: -16 } };
  for (const instruction of body) write(inside, labels, instruction);
  leave(0, Callback.again);
  const exits = [...labels.open.keys()];
  exits.forEach((id, index) => {
    labels.place(inner, id);
    leave(index + 1, Callback.stop);
  });

  code.move(0, imm(0));
  code.store(8, frame, slots.first, 0);
  code.loop(inner, frame);
  code.load(8, 0, frame, slots.first);
  // Linux 6.1's verifier takes two constants for the same unless r10 led to them, and drops a way out as dead code.
  if (frame === OUTER_FRAME) forget(writer, 0);
  for (const [index, id] of exits.entries()) code.branch("eq", 0, imm(index + 1), outerLabels.get(id));
  // The kernel has cut the loop short.
  code.jump(outerLabels.get(END));
}

/** Whether a routine can read the register with this DWARF number. */
export function canRead(number: number): boolean {
  return number === X86.fsBase || savedRegisterOffset(number) !== undefined;
}

function writeRegister(writer: Writer, dst: Register, number: number): void {
  const { code, frame, slots, space } = writer;
  if (number === X86.fsBase) code.load(8, dst, frame, slots.threadPointer);
  else if (space === "tracepoint") code.move(dst, imm(0));
  else if (number !== X86.ip) code.load(8, dst, CONTEXT, savedRegisterOffset(number)!);
  else {
    // The probe may stand a little behind the hook's address.
    GIVEN.bias(writer, dst);
    code.load(8, SCRATCH, ROW, Row.address);
    code.alu("add", dst, SCRATCH);
  }
}

type GivenName = Extract<Instruction, { op: "given" }>["name"];

const GIVEN: Readonly<Record<GivenName, (writer: Writer, dst: Register) => void>> = {
  memory: ({ code, environment }, dst) => code.mapValue(dst, environment.memory),
  parameters: ({ code }, dst) => code.address(dst, ROW, Row.parameters),
  bias: ({ code, space }, dst) => {
    code.load(8, space === "user" ? SCRATCH : dst, ROW, Row.base);
    if (space !== "user") return;
    code.load(8, dst, CONTEXT, savedRegisterOffset(X86.ip)!);
    code.alu("sub", dst, SCRATCH);
  },
  // The verifier allows no arithmetic on a pointer, but takes the sum of an atomic addition for a number.
  context: ({ code, frame, slots }, dst) => {
    code.store(8, frame, slots.first, imm(0));
    code.atomic("add", frame, slots.first, CONTEXT);
    code.load(8, dst, frame, slots.first);
  },
};
