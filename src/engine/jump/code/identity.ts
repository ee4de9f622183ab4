/**
 * Who the running thread is, without a system call. The answer is cached by thread pointer, and holds while
 * the epoch is the same and the C library's own copy of the thread id, the witness, still agrees.
 */
import {
  at,
  Condition,
  imm,
  indexed,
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
import {
  BUCKET_SIZE,
  Control,
  Forbidden,
  Process,
  RequestKind,
  TABLE,
  TABLE_SIZE,
  THREAD_SIZE,
  Thread,
  Wiped,
} from "../layout.ts";
import { type Context, framed, header, jumpIfForbidden } from "./context.ts";

/** In glibc's thread block, and in musl's. */
const WITNESS_OFFSETS = [0x2d0, 0x30];
const GET_NAME = 16;
const HASH = { multiplier: 0x61c88647, shift: 24 } as const;

/** The slow path builds an entry on the stack, with the control block in rbx and the cached entry, or 0, in rbp. */
const fresh = (member: keyof typeof Thread, more = 0) => at(rsp, Thread[member] + more);

function copyWords({ code }: Context, count: number, to: ReturnType<typeof at>, from: ReturnType<typeof at>): void {
  for (let offset = 0; offset < count * 8; offset += 8) {
    code.load(rax, { ...from, offset: from.offset + offset });
    code.store({ ...to, offset: to.offset + offset }, rax);
  }
}

function emitAskKernel(context: Context, done: Label): void {
  const { code, functions } = context;
  emitSyscall(code, "gettid");
  code.store(fresh("local"), rax, 4);
  emitSyscall(code, "getpid");
  code.store(fresh("local", 4), rax, 4);
  emitSyscall(code, "prctl", imm(GET_NAME), fresh("name"));
  copyWords(context, 2, at(rbx, Process.name), fresh("name"));
  code.branch("e", fresh("base"), imm(0), done);
  for (const offset of WITNESS_OFFSETS) {
    const next = new Label();
    code.load(rdx, fresh("base"));
    code.op("add", rdx, imm(offset));
    code.call(functions.readable);
    code.jumpIf(Condition.ne, next);
    code.load(rax, at(rdx), 4);
    // A child of vfork finds its parent's id here, and so leaves its parent's entry alone.
    code.branch("ne", rax, fresh("local"), next, 4);
    code.store(fresh("witness"), rdx);
    code.store(at(rbx, Process.witness), imm(offset));
    code.jump(done);
    code.bind(next);
  }
  code.jump(done);
}

/** Under a seccomp filter, the witness is all there is. The first thread of a fork has its process's id. */
function emitAskWitness(context: Context): void {
  const { code } = context;
  const [noWitness, havePid, named] = [new Label(), new Label(), new Label()];
  code.load(rcx, at(rbx, Wiped.pid), 4);
  code.load(rax, rcx);
  code.load(rdx, at(rbx, Process.witness));
  code.branch("e", rdx, imm(0), noWitness);
  code.op("add", rdx, fresh("base"));
  code.store(fresh("witness"), rdx);
  code.load(rax, at(rdx), 4);
  code.bind(noWitness);
  code.store(fresh("local"), rax, 4);
  code.branch("ne", rcx, imm(0), havePid);
  code.load(rcx, rax);
  code.bind(havePid);
  code.store(fresh("local", 4), rcx, 4);
  copyWords(context, 2, fresh("name"), at(rbx, Process.name));
  code.branch("e", rbp, imm(0), named);
  code.load(rax, fresh("local"));
  code.branch("ne", rax, at(rbp, Thread.local), named);
  copyWords(context, 2, fresh("name"), at(rbp, Thread.name));
  code.bind(named);
}

/** Sonde is asked for a thread of another pid namespace, and told of a new process if it wants that. */
function emitTranslate({ code, functions }: Context): void {
  const [unknown, ask, done] = [new Label(), new Label(), new Label()];
  code.load(rsi, fresh("local"));
  code.branch("e", rbp, imm(0), unknown);
  code.load(rax, at(rbp, Thread.ids));
  code.branch("e", rsi, at(rbp, Thread.local), done);
  code.bind(unknown);
  code.branch("ne", at(rbx, Process.foreign), imm(0), ask, 4);
  code.load(rax, rsi);
  code.branch("e", at(rbx, Control.announce), imm(0), done, 4);
  code.load(rcx, fresh("local", 4), 4);
  code.branch("e", rcx, at(rbx, Wiped.pid), done, 4);
  code.bind(ask);
  code.set(rdi, RequestKind.identify);
  code.load(rdx, at(rbx, Process.foreign), 4);
  code.call(functions.request);
  code.bind(done);
  code.store(fresh("ids"), rax);
  code.load(rax, fresh("local", 4), 4);
  code.store(at(rbx, Wiped.pid), rax, 4);
}

/** The epoch goes last, so a signal handler never finds half an entry valid. */
function emitRemember(context: Context): void {
  const { code } = context;
  const [ours, done] = [new Label(), new Label()];
  code.branch("e", rbp, imm(0), done);
  code.branch("e", fresh("witness"), imm(0), done);
  code.branch("ne", at(rbx, Process.entangled), imm(0), done, 4);
  code.load(rdx, fresh("base"));
  code.set(rax, 0);
  code.atomic("cmpxchg", at(rbp, Thread.base), rdx);
  code.jumpIf(Condition.e, ours);
  code.branch("ne", rax, rdx, done);
  code.bind(ours);
  code.store(at(rbp, Thread.epoch), imm(0));
  copyWords(context, 3, at(rbp, Thread.ids), fresh("ids"));
  copyWords(context, 2, at(rbp, Thread.witness), fresh("witness"));
  copyWords(context, 1, at(rbp, Thread.epoch), fresh("epoch"));
  code.bind(done);
}

function emitResult({ code }: Context, entry: number): void {
  code.load(rdx, at(entry, Thread.local));
  code.load(rsi, at(entry, Thread.name));
  code.load(rdi, at(entry, Thread.name + 8));
  code.load(rax, at(entry, Thread.ids));
}

function emitLookUp(context: Context, slow: Label, uncached: Label): void {
  const { code } = context;
  const other = new Label();
  code.readSegmentBase(rdx, "fs");
  code.load(rax, rdx);
  code.multiply(rax, imm(HASH.multiplier));
  code.shift("shr", rax, HASH.shift);
  code.op("and", rax, imm(TABLE_SIZE - BUCKET_SIZE), 4);
  code.lea(rax, indexed(rcx, rax, TABLE));
  const probe = code.bind();
  code.branch("ne", rdx, at(rax, Thread.base), other);
  code.load(rsi, at(rcx, Control.epoch));
  code.branch("ne", rsi, at(rax, Thread.epoch), slow);
  code.load(rsi, at(rax, Thread.witness));
  code.load(rsi, at(rsi), 4);
  code.branch("ne", rsi, at(rax, Thread.local), slow, 4);
  emitResult(context, rax);
  code.emit("ret");
  code.bind(other);
  code.branch("e", at(rax, Thread.base), imm(0), slow);
  code.op("add", rax, imm(THREAD_SIZE));
  code.test(rax, imm(BUCKET_SIZE - 1), 4);
  code.jumpIf(Condition.ne, probe);
  code.jump(uncached);
}

/** `current` gives sonde's `pid << 32 | tid` in rax, the thread's own in rdx, and its name in rsi and rdi. */
export function emitIdentity(context: Context): void {
  const { code, functions, features } = context;
  const [slow, uncached, restricted, known] = [new Label(), new Label(), new Label(), new Label()];
  code.bind(functions.current);
  code.load(rcx, header("control"));
  if (features.segmentBases) emitLookUp(context, slow, uncached);
  else code.set(rdx, 0);
  code.bind(uncached);
  code.set(rax, 0);
  code.bind(slow);
  framed(code, [rbx, rbp, r8, r9, r10, r11], THREAD_SIZE, () => {
    code.load(rbx, rcx);
    code.load(rbp, rax);
    code.store(fresh("base"), rdx);
    code.store(fresh("witness"), imm(0));
    copyWords(context, 1, fresh("epoch"), at(rbx, Control.epoch));
    jumpIfForbidden(code, rbx, Forbidden.syscalls, restricted);
    emitAskKernel(context, known);
    code.bind(restricted);
    emitAskWitness(context);
    code.bind(known);
    emitTranslate(context);
    emitRemember(context);
    emitResult(context, rsp);
  });
  code.emit("ret");

  // Sets the zero flag in the process that sonde attached to, and changes no register.
  code.bind(functions.isOriginal);
  framed(code, [rax, rcx, rdx, rsi, rdi], 0, () => {
    code.call(functions.current);
    code.shift("shr", rdx, 32);
    code.load(rcx, header("control"));
    code.op("cmp", rdx, at(rcx, Wiped.original), 4);
  });
  code.emit("ret");

  code.bind(functions.identify);
  code.push(rdi);
  code.call(functions.current);
  code.pop(rcx);
  code.store(at(rcx), rsi);
  code.store(at(rcx, 8), rdi);
  code.store(at(rcx, 16), rax);
  code.emit("ret");
}
