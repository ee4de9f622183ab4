/** How a traced thread waits for sonde: for an answer, or for room in a ring. It never outwaits the gate. */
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
  rbx,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import { emitSyscall } from "../../../arch/x86/syscalls.ts";
import { FutexOperation } from "../../../linux/futex.ts";
import { CONTROL_SIZE, Control, Forbidden, SLOT_SIZE, Slot, SlotState } from "../layout.ts";
import { type Context, framed, header, jumpIfClosed, jumpIfForbidden } from "./context.ts";

const NAP_NANOSECONDS = 500_000;
const GATE_CHECK_NANOSECONDS = 50_000_000;
const SPINS = 2000;

/** Runs `sleep` with a timespec at the top of the stack, or spins where system calls are forbidden. */
function emitPause({ code }: Context, nanoseconds: number, sleep: () => void): void {
  const [spin, done] = [new Label(), new Label()];
  code.load(rcx, header("control"));
  code.set(rax, SPINS);
  jumpIfForbidden(code, rcx, Forbidden.syscalls, spin);
  framed(code, [r10, r11], 16, () => {
    code.store(at(rsp), imm(0));
    code.store(at(rsp, 8), imm(nanoseconds));
    sleep();
  });
  code.jump(done);
  code.bind(spin);
  code.emit("pause");
  code.op("sub", rax, imm(1));
  code.jumpIf(Condition.ne, spin);
  code.bind(done);
}

function emitNap(context: Context): void {
  emitPause(context, NAP_NANOSECONDS, () => emitSyscall(context.code, "nanosleep", rsp, imm(0)));
}

function emitWait(context: Context): void {
  const { code, functions } = context;
  const drop = new Label();
  code.bind(functions.wait);
  code.load(rcx, header("control"));
  jumpIfClosed(code, rcx, drop);
  code.branch("e", at(rcx, Control.patient), imm(0), drop, 4);
  emitNap(context);
  code.set(rax, 1);
  code.emit("ret");
  code.bind(drop);
  code.set(rax, 0);
  code.emit("ret");
}

/** Leaves a slot in rbp. */
function emitClaim(context: Context, closed: Label): void {
  const { code } = context;
  const claimed = new Label();
  const again = code.bind();
  jumpIfClosed(code, rbx, closed);
  code.lea(rbp, at(rbx, Control.slots));
  const next = code.bind();
  code.set(rax, SlotState.free);
  code.set(rcx, SlotState.claimed);
  code.atomic("cmpxchg", at(rbp, Slot.state), rcx);
  code.jumpIf(Condition.e, claimed);
  code.op("add", rbp, imm(SLOT_SIZE));
  code.lea(rax, at(rbx, CONTROL_SIZE));
  code.branch("b", rbp, rax, next);
  emitNap(context);
  code.jump(again);
  code.bind(claimed);
}

/** `request(kind, ids, first)`, with `second` in r8, gives the answer; or `ids` if the gate closes first. */
function emitRequest(context: Context): void {
  const { code, functions } = context;
  const [rung, answered, closed] = [new Label(), new Label(), new Label()];
  code.bind(functions.request);
  framed(code, [rbx, rbp, r9, r11, rdi, rdx, rsi], 0, () => {
    code.load(rbx, header("control"));
    emitClaim(context, closed);
    [Slot.ids, Slot.first, Slot.kind].forEach((member, index) => {
      code.load(rax, at(rsp, index * 8));
      code.store(at(rbp, member), rax);
    });
    code.store(at(rbp, Slot.second), r8);
    code.store(at(rbp, Slot.state), imm(SlotState.posted));
    code.emit("lock");
    code.op("add", at(rbx, Control.doorbell), imm(1), 4);
    jumpIfForbidden(code, rbx, Forbidden.syscalls, rung);
    emitSyscall(code, "futex", at(rbx, Control.doorbell), imm(FutexOperation.wake), imm(1));
    code.bind(rung);
    code.load(r9, at(rbp, Slot.state));
    code.branch("e", r9, imm(SlotState.answered), answered);
    jumpIfClosed(code, rbx, closed);
    emitPause(context, GATE_CHECK_NANOSECONDS, () =>
      emitSyscall(code, "futex", rbp, imm(FutexOperation.wait), r9, rsp),
    );
    code.jump(rung);
    code.bind(answered);
    code.load(rax, at(rbp, Slot.answer));
    code.store(at(rsp), rax);
    code.store(at(rbp, Slot.state), imm(SlotState.free));
    code.bind(closed);
    code.load(rax, at(rsp));
  });
  code.emit("ret");
}

export function emitWaiting(context: Context): void {
  emitWait(context);
  emitRequest(context);
}
