/** The `clock` service: the vDSO's own sum over the kernel's data, without its fence and its call. */
import {
  at,
  Condition,
  imm,
  Label,
  r8,
  r9,
  r10,
  r11,
  rax,
  rbp,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import { Forbidden } from "../layout.ts";
import { type ClockLayout, type Context, framed, header, jumpIfForbidden, TSC_MODE } from "./context.ts";

const CLOCK_MONOTONIC = 1;
const SECOND = 1e9;

function emitFromCounter({ code }: Context, layout: ClockLayout, otherwise: Label): void {
  const noCycles = new Label();
  const retry = code.bind();
  code.load(rsi, header("clockData"));
  code.load(rdi, at(rsi, layout.sequence), 4);
  // Odd during an update, and always in a time namespace.
  code.test(rdi, imm(1), 4);
  code.jumpIf(Condition.ne, otherwise);
  code.branch("ne", at(rsi, layout.mode), imm(TSC_MODE), otherwise, 4);
  code.load(rcx, header("control"));
  jumpIfForbidden(code, rcx, Forbidden.counter, noCycles);
  code.emit("rdtsc");
  code.shift("shl", rdx, 32);
  code.op("or", rax, rdx);
  code.op("sub", rax, at(rsi, layout.lastCycles));
  code.jumpIf(Condition.s, noCycles);
  code.load(rcx, at(rsi, layout.multiplier), 4);
  code.multiply(rax, rcx);
  const sum = code.bind();
  code.op("add", rax, at(rsi, layout.nanoseconds));
  code.load(rcx, at(rsi, layout.shift), 4);
  code.shift("shr", rax);
  code.load(rdx, at(rsi, layout.seconds));
  code.multiply(rdx, imm(SECOND));
  code.op("add", rax, rdx);
  code.branch("ne", rdi, at(rsi, layout.sequence), retry, 4);
  code.emit("ret");
  code.bind(noCycles);
  code.set(rax, 0);
  code.jump(sum);
}

export function emitClock(context: Context): void {
  const { code, functions, features } = context;
  const [throughVdso, unknown] = [new Label(), new Label()];
  code.bind(functions.clock);
  if (features.clock) emitFromCounter(context, features.clock, throughVdso);
  code.bind(throughVdso);
  code.load(rcx, header("control"));
  code.set(rax, 0);
  jumpIfForbidden(code, rcx, Forbidden.counter, unknown);
  framed(code, [r8, r9, r10, r11, rbp], 0, () => {
    code.emit("pushf", "cld");
    code.load(rbp, rsp);
    code.moveStack(-16);
    code.op("and", rsp, imm(-16));
    code.set(rdi, CLOCK_MONOTONIC);
    code.load(rsi, rsp);
    code.indirect("call", header("clockFunction"));
    code.load(rax, at(rsp));
    code.multiply(rax, imm(SECOND));
    code.op("add", rax, at(rsp, 8));
    code.op("sub", rax, header("clockOffset"));
    code.load(rsp, rbp);
    code.emit("popf");
  });
  code.bind(unknown);
  code.emit("ret");
}
