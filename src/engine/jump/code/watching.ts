/** The engine's own hooks, by which it follows a process without tracing it. */
import {
  at,
  Condition,
  type Gpr,
  imm,
  Label,
  r8,
  rax,
  rbx,
  rcx,
  rdi,
  rdx,
  rsi,
  rsp,
} from "../../../arch/x86/assembler.ts";
import { Syscall, type SyscallName } from "../../../arch/x86/syscalls.ts";
import { SeccompMode } from "../../../linux/seccomp.ts";
import { Control, Process, RequestKind, Wiped } from "../layout.ts";
import { type Context, framed, header, jumpIfUntraced } from "./context.ts";
import { forgetPages, KNOWN_PAGES } from "./reading.ts";

const Clone = { memory: 0x100, vfork: 0x4000, thread: 0x10000, ownTls: 0x80000, newPids: 0x20000000 } as const;
const Prctl = { setName: 15, setSeccomp: 22 } as const;
/** The operations of `seccomp` that set a mode are numbered one below the modes. */
const LAST_SECCOMP_OPERATION = SeccompMode.filter - 1;
export const CURRENT_DIRECTORY = -100;

/** `body` finds the control block in rbx and the program's other registers as they were. */
function emitWatch(context: Context, start: Label, body: (done: Label) => void): void {
  const { code } = context;
  const done = new Label();
  code.bind(start);
  code.emit("pushf");
  framed(code, [rax, rcx, rdx, rbx, rsi, rdi, r8, ...KNOWN_PAGES], 8, () => {
    code.load(rbx, header("control"));
    jumpIfUntraced(context, rbx, done);
    body(done);
    code.bind(done);
  });
  code.emit("popf", "ret");
}

function emitAsk(context: Context, kind: number, first: Gpr = rdi, second: Gpr = rsi): void {
  const { code, functions } = context;
  code.load(r8, second);
  code.store(at(rsp), first);
  // Sonde will stop the thread that is named, so a cached identity will not do: a vfork may have gone unseen.
  emitNewEpoch(context);
  code.call(functions.current);
  code.set(rdi, kind);
  code.load(rsi, rax);
  code.load(rdx, at(rsp));
  code.call(functions.request);
}

function emitNewEpoch({ code }: Context): void {
  code.emit("lock");
  code.op("add", at(rbx, Control.epoch), imm(1));
}

/** With the flags in rdi. */
function emitClone(context: Context, done: Label): void {
  const { code } = context;
  const [thread, vfork] = [new Label(), new Label()];
  const jumpIf = (condition: number, flag: number, target: Label): void => {
    code.test(rdi, imm(flag), 4);
    code.jumpIf(condition, target);
  };
  emitNamespace(context);
  jumpIf(Condition.ne, Clone.thread, thread);
  code.store(at(rbx, Control.forked), imm(1), 4);
  code.bind(thread);
  jumpIf(Condition.e, Clone.memory, done);
  jumpIf(Condition.ne, Clone.vfork, vfork);
  code.store(at(rbx, Wiped.threaded), imm(1), 4);
  jumpIf(Condition.ne, Clone.ownTls, done);
  code.store(at(rbx, Process.entangled), imm(1), 4);
  code.bind(vfork);
  emitNewEpoch(context);
}

function emitNamespace({ code }: Context): void {
  code.load(rax, rdi);
  code.op("and", rax, imm(Clone.newPids), 4);
  code.op("or", at(rbx, Process.foreign), rax, 4);
}

const REACTIONS = {
  execve(context: Context): void {
    context.code.store(rsi, imm(CURRENT_DIRECTORY));
    emitAsk(context, RequestKind.exec, rsi, rdi);
  },
  execveat: (context: Context): void => emitAsk(context, RequestKind.exec),
  fork: ({ code }: Context): void => code.store(at(rbx, Control.forked), imm(1), 4),
  vfork(context: Context): void {
    REACTIONS.fork(context);
    emitNewEpoch(context);
  },
  clone: emitClone,
  clone3(context: Context, done: Label): void {
    const { code, functions } = context;
    code.load(rdx, rdi);
    code.load(rdi, rsp);
    code.set(rsi, 8);
    forgetPages(code);
    code.call(functions.readUser);
    code.load(rdi, at(rsp));
    // Unreadable under a filter that forbids copying. Then assume a new process and a new thread.
    const known = new Label();
    code.branch("e", rax, imm(0), known);
    code.set(rdi, Clone.memory | Clone.vfork);
    code.store(at(rbx, Wiped.threaded), imm(1), 4);
    code.bind(known);
    emitClone(context, done);
  },
  unshare: emitNamespace,
  setns: ({ code }: Context): void => code.store(at(rbx, Process.foreign), imm(1), 4),
  prctl(context: Context, done: Label): void {
    const { code } = context;
    const other = new Label();
    code.branch("ne", rdi, imm(Prctl.setName), other, 4);
    emitNewEpoch(context);
    code.bind(other);
    code.branch("ne", rdi, imm(Prctl.setSeccomp), done, 4);
    emitAsk(context, RequestKind.seccomp, rsi, rdx);
  },
  seccomp(context: Context, done: Label): void {
    const { code } = context;
    code.branch("a", rdi, imm(LAST_SECCOMP_OPERATION), done, 4);
    // With flags, strict mode fails: libraries call it so to learn whether the system call exists.
    const real = new Label();
    code.branch("ne", rdi, imm(0), real, 4);
    code.branch("ne", rsi, imm(0), done, 4);
    code.bind(real);
    code.op("add", rdi, imm(1), 4);
    emitAsk(context, RequestKind.seccomp, rdi, rdx);
  },
} satisfies { [name in SyscallName]?: (context: Context, done: Label) => void };

export const WATCHED_SYSCALLS = Object.keys(REACTIONS) as (keyof typeof REACTIONS)[];

export function emitWatching(context: Context): void {
  const { code, functions } = context;
  emitWatch(context, functions.watchLoader, () => emitAsk(context, RequestKind.loader));
  emitWatch(context, functions.watchRename, () => emitNewEpoch(context));
  emitWatch(context, functions.watchSyscall, (done) => {
    for (const name of WATCHED_SYSCALLS) {
      const next = new Label();
      code.branch("ne", rax, imm(Syscall[name]), next, 4);
      REACTIONS[name](context, done);
      code.jump(done);
      code.bind(next);
    }
  });
}
