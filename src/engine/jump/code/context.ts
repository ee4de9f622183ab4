/** What the parts of the generated runtime share. */
import {
  type Assembler,
  absolute,
  at,
  Condition,
  type Gpr,
  imm,
  Label,
  type Memory,
} from "../../../arch/x86/assembler.ts";
import { ARENA, Control, GATE_OPEN, Process, Wiped } from "../layout.ts";

/** What this processor and kernel offer. */
export interface Features {
  /** `rdfsbase` is allowed. */
  readonly segmentBases: boolean;
  readonly rdpid: boolean;
  /** Where the members of the kernel's clock data are, if it uses the time-stamp counter. */
  readonly clock?: ClockLayout;
}

export interface ClockLayout {
  readonly sequence: number;
  readonly mode: number;
  readonly lastCycles: number;
  readonly multiplier: number;
  readonly shift: number;
  readonly seconds: number;
  /** Shifted left by `shift`. */
  readonly nanoseconds: number;
}

export const TSC_MODE = 1;

const FUNCTIONS = [
  "current",
  "identify",
  "isOriginal",
  "clock",
  "wait",
  "copy",
  "readable",
  "readUser",
  "readUserText",
  "readUserPrefix",
  "readUserPart",
  "request",
  "watchSyscall",
  "watchLoader",
  "watchRename",
  "watchUnwinder",
] as const;

/**
 * The runtime's functions. Each takes its arguments in rdi, rsi and rdx, gives its result in rax, and may
 * change those, rcx and the flags, but nothing else, save that readers keep `KNOWN_PAGES`. None needs an aligned
 * stack or uses a vector register.
 */
export type Functions = Readonly<Record<(typeof FUNCTIONS)[number], Label>>;

export function declareFunctions(): Functions {
  return Object.fromEntries(FUNCTIONS.map((name) => [name, new Label()])) as Functions;
}

export interface Context {
  /** Its origin is 0, the start of the arena: the code runs wherever it is copied. */
  readonly code: Assembler;
  readonly functions: Functions;
  readonly features: Features;
  /** Whether hooks run in the children of a process too. */
  readonly children: boolean;
}

export function header(name: keyof typeof ARENA): Memory {
  return absolute(ARENA[name][0]);
}

/** Runs `body` with these registers saved and `size` bytes of stack. */
export function framed(code: Assembler, saved: readonly Gpr[], size: number, body: () => void): void {
  for (const register of saved) code.push(register);
  code.moveStack(-size);
  body();
  code.moveStack(size);
  for (const register of saved.toReversed()) code.pop(register);
}

export function jumpIfClosed(code: Assembler, control: Gpr, target: Label): void {
  code.test(at(control, Control.gate), imm(GATE_OPEN), 4);
  code.jumpIf(Condition.e, target);
}

/** Sonde has left, or this is a child that is not traced. It changes only the flags. */
export function jumpIfUntraced({ code, children, functions }: Context, control: Gpr, target: Label): void {
  jumpIfClosed(code, control, target);
  if (children) return;
  const traced = new Label();
  code.branch("e", at(control, Wiped.original), imm(0), target, 4);
  // A child of vfork shares even the wiped page.
  code.branch("e", at(control, Control.forked), imm(0), traced, 4);
  code.call(functions.isOriginal);
  code.jumpIf(Condition.ne, target);
  code.bind(traced);
}

export function jumpIfForbidden(code: Assembler, control: Gpr, what: number, target: Label): void {
  code.test(at(control, Process.forbidden), imm(what), 4);
  code.jumpIf(Condition.ne, target);
}
