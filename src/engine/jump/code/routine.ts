/**
 * Translates a routine's eBPF to x86-64. It is called from a trampoline with the red zone skipped and the
 * offset of the hook's row pushed, and it saves only the registers that it changes.
 */

import {
  type Assembler,
  absolute,
  at,
  type Condition,
  type Gpr,
  type Immediate,
  imm,
  Label,
  type Memory,
  r8,
  r9,
  rax,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import type { Instruction, Operand, Register, Routine, Service } from "../../../compile/ebpf/instructions.ts";
import { alignUp } from "../../../model/address.ts";
import type { Comparison } from "../../../model/expression.ts";
import { type Context, framed, header, jumpIfUntraced } from "./context.ts";
import { forgetPages, KNOWN_PAGES } from "./reading.ts";
import { emitRegister, type Frame, needsAllFlags } from "./registers.ts";

/** So that r1 to r3 are the runtime's arguments. rcx is left over, for shift counts and as scratch. */
const HOMES: readonly Gpr[] = [rax, rdi, rsi, rdx, r8, r9];
const FRAME_POINTER = 10;
const SERVICE_REGISTERS = [rcx, rdx, rsi, rdi];
const READERS: readonly Service[] = ["readUser", "readUserText", "readUserPrefix", "readUserPart"];
/** The segment whose limit Linux sets to the number of the CPU. */
const CPU_SELECTOR = 0x7b;

// biome-ignore format: a table
const CONDITIONS: Readonly<Record<Comparison, keyof typeof Condition>> = {
  eq: "e", ne: "ne", ltu: "b", leu: "be", gtu: "a", geu: "ae", lts: "l", les: "le", gts: "g", ges: "ge",
};

type Of<Op extends Instruction["op"]> = Extract<Instruction, { op: Op }>;

function flatten(code: readonly Instruction[]): Instruction[] {
  return code.flatMap((each) => (each.op === "loop" ? flatten(each.body) : each));
}

function changedBy(instruction: Instruction): Gpr[] {
  const scratch = "src" in instruction && instruction.src === FRAME_POINTER ? [rcx] : [];
  switch (instruction.op) {
    case "service":
      if (READERS.includes(instruction.name)) return [...SERVICE_REGISTERS, ...KNOWN_PAGES];
      return instruction.name === "lane" ? [] : SERVICE_REGISTERS;
    case "alu": {
      const { operation, dst, src } = instruction;
      if (operation === "divu" || operation === "modu") return [HOMES[dst]!, rcx];
      const shifts = operation === "shl" || operation === "shr" || operation === "sar";
      return [HOMES[dst]!, ...(shifts && typeof src === "number" ? [rcx] : operation === "mov" ? [] : scratch)];
    }
    case "atomic":
      return instruction.operation === "fetchAdd" ? [HOMES[instruction.src]!] : scratch;
    case "branch":
      return instruction.left === FRAME_POINTER || instruction.right === FRAME_POINTER ? [rcx] : [];
    case "forget":
      return [];
    default:
      return "dst" in instruction ? [HOMES[instruction.dst]!] : scratch;
  }
}

class Translator {
  private readonly labels = new Map<number, Label>();

  constructor(
    private readonly context: Context,
    private readonly frame: Frame,
  ) {}

  forgetPages(): void {
    if (this.frame.slots.has(KNOWN_PAGES[0])) forgetPages(this.context.code);
  }

  private label(id: number): Label {
    if (!this.labels.has(id)) this.labels.set(id, new Label());
    return this.labels.get(id)!;
  }

  private memory(base: Register, offset: number): Memory {
    return base === FRAME_POINTER ? at(rsp, this.frame.size + offset) : at(HOMES[base]!, offset);
  }

  private register(register: Register): Gpr {
    if (register !== FRAME_POINTER) return HOMES[register]!;
    this.context.code.lea(rcx, this.memory(register, 0));
    return rcx;
  }

  private operand(operand: Operand): Gpr | Immediate {
    return typeof operand === "number" ? this.register(operand) : operand;
  }

  private divide(to: Gpr, by: Gpr | Immediate, result: Gpr): void {
    const { code } = this.context;
    code.store(rcx, by);
    framed(code, [rax, rdx], 0, () => {
      code.load(rax, to);
      code.set(rdx, 0);
      code.unary("div", rcx);
      code.load(rcx, result);
    });
    code.load(to, rcx);
  }

  private alu({ operation, dst, src }: Of<"alu">): void {
    const { code } = this.context;
    const to = HOMES[dst]!;
    if (operation === "mov" && src === FRAME_POINTER) {
      code.lea(to, this.memory(src, 0));
      return;
    }
    const from = this.operand(src);
    if (operation === "mov") code.store(to, from);
    else if (operation === "mul") code.multiply(to, from);
    else if (operation === "divu" || operation === "modu") this.divide(to, from, operation === "divu" ? rax : rdx);
    else if (operation === "shl" || operation === "shr" || operation === "sar") {
      if (typeof from === "number") code.load(rcx, from);
      code.shift(operation, to, typeof from === "number" ? undefined : from.immediate);
    } else code.op(operation, to, from);
  }

  private atomic({ operation, base, offset, src }: Of<"atomic">): void {
    const { code } = this.context;
    const [to, from] = [this.memory(base, offset), this.register(src)];
    if (operation === "add") {
      code.emit("lock");
      code.op("add", to, from);
    } else code.atomic(operation === "fetchAdd" ? "xadd" : "cmpxchg", to, from);
  }

  private given({ dst, name }: Of<"given">): void {
    const { code } = this.context;
    const to = HOMES[dst]!;
    if (name === "context") code.set(to, 0);
    else if (name === "parameters") {
      code.lea(to, absolute(8));
      code.op("add", to, this.frame.row);
    } else code.load(to, header(name));
  }

  private service(name: Service): void {
    const { code, functions, features } = this.context;
    if (name === "readKernel" || name === "readKernelText" || name === "userRegisters") code.store(rax, imm(-1));
    else if (name === "kernelStack") code.set(rax, 0);
    else if (name === "readMapped" || name === "readOwn") code.call(functions.copy);
    else if (name === "thread") code.call(functions.current);
    else if (name !== "lane") code.call(functions[name]);
    else if (features.rdpid) code.rdpid(rax);
    else {
      code.set(rax, CPU_SELECTOR);
      code.segmentLimit(rax, rax);
    }
    // A signal handler has had time to unmap them.
    if (name === "wait") this.forgetPages();
  }

  private readonly translations: {
    readonly [Op in Instruction["op"]]: (instruction: Of<Op>, code: Assembler) => void;
  } = {
    alu: (instruction) => this.alu(instruction),
    constant: ({ dst, value }, code) => code.set(HOMES[dst]!, value),
    load: ({ dst, base, offset, size }, code) => code.load(HOMES[dst]!, this.memory(base, offset), size),
    store: ({ base, offset, src, size }, code) => code.store(this.memory(base, offset), this.operand(src), size),
    atomic: (instruction) => this.atomic(instruction),
    branch: ({ test, left, right, target }, code) =>
      code.branch(CONDITIONS[test], this.register(left), this.operand(right), this.label(target)),
    jump: ({ target }, code) => code.jump(this.label(target)),
    label: ({ id }, code) => code.bind(this.label(id)),
    loop: ({ body }, code) => {
      const top = code.bind();
      this.emit(body);
      code.jump(top);
    },
    register: ({ dst, number, word = 0 }) => emitRegister(this.context, this.frame, HOMES[dst]!, number, word),
    given: (instruction) => this.given(instruction),
    service: ({ name }) => this.service(name),
    forget: () => {},
  };

  emit(instructions: readonly Instruction[]): void {
    for (const each of instructions) this.translations[each.op](each as never, this.context.code);
  }
}

/** Gives the routine's offset in the arena. */
export function emitRoutine(context: Context, routine: Routine): number {
  const { code } = context;
  const all = flatten(routine.code);
  const saved = [...new Set(all.flatMap(changedBy))].filter((register) => register !== rax);
  const allFlags = all.some((each) => each.op === "register" && needsAllFlags(each.number));
  const size = alignUp(routine.frameSize);
  const slot = (index: number): Memory => at(rsp, size + 8 * index);
  const slots = new Map(saved.toReversed().map((register, index) => [register, slot(index)]));
  slots.set(rax, slot(saved.length + 1));
  const frame: Frame = { size, slots, flags: slot(saved.length), row: slot(saved.length + 3) };
  const closed = new Label();

  code.align(16);
  const start = code.here;
  code.push(rax);
  // `lahf` and `seto` hold all that arithmetic changes, and cost a sixth of `pushf` and `popf`.
  if (allFlags) code.emit("pushf");
  else {
    code.emit("lahf", "setoAl");
    code.push(rax);
  }
  code.load(rax, header("control"));
  jumpIfUntraced(context, rax, closed);
  framed(code, saved, size, () => {
    const translator = new Translator(context, frame);
    translator.forgetPages();
    translator.emit(routine.code);
  });
  code.bind(closed);
  if (allFlags) code.emit("popf");
  else {
    code.pop(rax);
    code.emit("addAl127", "sahf");
  }
  code.pop(rax);
  code.emit("ret");
  return start;
}
