import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import type { Instruction } from "../../../src/compile/ebpf/instructions.ts";
import { ProcessMemory } from "../../../src/linux/process-memory.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";
import { addressOf, attach, COUNT, programOf, runUnder, set } from "./harness.ts";

const LIBRARY = `
__attribute__((noipa)) int tick(int n) { return n + 1; }
static int one(void) { return 1; }
static void *choose(void) { return tick(0) ? one : 0; }
static int chosen(void) __attribute__((ifunc("choose")));
int call(void) { return chosen(); }
__attribute__((constructor)) static void start(void) { tick(0); }`;

const PROGRAM = `
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
extern char **environ;
static char *leaf[] = {0, "leaf", 0};
unsigned short semaphore = 0;
__attribute__((noipa)) int step(const char *text) { return *text + 1; }
static void *become(void *unused) { execv(leaf[0], leaf); return unused; }
static void *idle(void *unused) { pause(); return unused; }
static void *spawner(void *unused) { for (;; wait(0)) if (!vfork()) usleep(30000), _exit(0); }
static int filter(int killed) {
  struct { short code; char yes, no; unsigned k; } code[] = {{0x20, 0, 0, 0}, {0x15, 0, 1, killed}, {6, 0, 0, 0x80000000}, {6, 0, 0, 0x7fff0000}};
  struct { short length; void *code; } program = {4, code};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || syscall(SYS_seccomp, 1, 0, &program);
}
int main(int argc, char **argv) {
  pthread_t thread;
  int child;
  leaf[0] = argv[0];
#define MODE(name) if (!strcmp(argv[1], name))
  MODE("spawn") {
    execl("/no/such/file", "x", NULL);
    posix_spawn(&child, argv[0], 0, 0, leaf, environ), wait(0);
    if (!vfork()) execv(argv[0], leaf);
    wait(0);
    if (!fork()) syscall(SYS_execve, argv[0], leaf, environ);
    wait(0);
    if (!fork()) fexecve(fileno(fopen(argv[0], "r")), leaf, environ);
    wait(0);
    pthread_create(&thread, 0, become, 0);
    pause();
  }
  MODE("plugin") for (int i = 0; i < 3; i++) {
    void *library = dlopen(argv[2], RTLD_NOW);
    ((int (*)(int))dlsym(library, "tick"))(0);
    dlclose(library);
  }
  char *end = strdup("end"), *strict = strdup("strict");
  MODE("filter") {
    if (argc > 3) pthread_create(&thread, 0, idle, 0);
    if (filter(atoi(argv[2]))) return 1;
    if (!fork()) _exit(step("child") != 'd');
    if (wait(&child) < 0 || child) return 2;
  }
  // One thread is slow to stop, since it waits for a child of vfork.
  MODE("slow") pthread_create(&thread, 0, spawner, 0), write(1, "x", 1), pause();
  MODE("strict") prctl(PR_SET_SECCOMP, 1), step(strict), syscall(SYS_exit, 0);
  MODE("wait") {
    if (argc > 2) filter(atoi(argv[2]));
    for (char byte; write(1, &semaphore, 1), read(0, &byte, 1) > 0;) step("woken");
  }
  step(end);
}`;

const THROWER = `
#include <csignal>
extern "C" __attribute__((noipa)) int step(int *p) { return *p + 1; }
int main() {
  struct sigaction action = {};
  action.sa_handler = [](int) { throw 7; };
  action.sa_flags = SA_NODEFER;
  sigaction(SIGSEGV, &action, nullptr);
  try { step(nullptr); } catch (int n) { return n; }
}`;

const folder = scratch({ "prog.c": PROGRAM, "library.c": LIBRARY, "thrower.cc": THROWER });
const [prog, library] = [`${folder}/prog`, `${folder}/library.so`];
const stepIn = (file: string, code = COUNT) => programOf(file, [addressOf(file, "step")], code, 32);
beforeAll(
  () => void shell(folder, "gcc -O2 -w -o prog prog.c; gcc -O2 -shared -fPIC -Wl,-Bsymbolic -o library.so library.c"),
);

/** Counts, then keeps the thread's ids in word 1 and what reading its argument gave in word 2. */
const EVERYTHING: Instruction[] = [
  ...COUNT,
  { op: "service", name: "clock" },
  { op: "service", name: "thread" },
  { op: "given", dst: 1, name: "memory" },
  { op: "store", size: 8, base: 1, offset: 8, src: 0 },
  { op: "alu", operation: "add", dst: 1, src: { immediate: 64 } },
  set(2, 32),
  { op: "register", dst: 3, number: 5 },
  { op: "service", name: "readUserText" },
  { op: "given", dst: 1, name: "memory" },
  { op: "store", size: 8, base: 1, offset: 16, src: 0 },
];
const idsIn = (memory: Buffer): number[] => [memory.readInt32LE(12), memory.readInt32LE(8)];

async function waiting(...argv: string[]) {
  const child = spawn(argv[0]!, argv.slice(1), { stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  /** Has it call `step`, and gives its semaphore. */
  const wake = async (): Promise<number> => {
    child.stdin.write("x");
    return (await once(child.stdout, "data"))[0][0];
  };
  return { pid: child.pid!, wake, child };
}

test.for(["gcc", "gcc -static", "musl-gcc", "musl-gcc -static"])(
  "every way to start a program is followed (%s)",
  async (compiler, context) => {
    needs(context, compiler.split(" ")[0]!);
    const file = `${folder}/${compiler.replace(/\W/g, "")}`;
    shell(folder, `${compiler} -O2 -w -o ${file} prog.c`);
    const { status, word } = await runUnder(stepIn(file), ["sh", "-c", `${file} leaf & ${file} spawn; wait`]);
    expect([status, word(0)]).toEqual([0, 6]);
  },
);

test("a library is probed from its IFUNC resolvers on, each time that it is loaded", async () => {
  const { status, word } = await runUnder(programOf(library, [addressOf(library, "tick")]), [prog, "plugin", library]);
  expect([status, word(0)]).toEqual([0, 9]);
});

test("a program in new namespaces, under another user, has the ids that sonde sees", async (context) => {
  needs(context, "root", "unshare", "setpriv");
  const inside = `setpriv --reuid 65534 ${prog} leaf`;
  const { status, word, memory, records } = await runUnder(
    stepIn(prog, EVERYTHING),
    `unshare -pf --mount-proc ${inside}`.split(" "),
    { mappings: true },
  );
  const mapping = records.findLast((each) => each.type === "mapping" && each.name === prog);
  expect([status, word(0), ...idsIn(memory)]).toEqual([0, 1, mapping?.pid, mapping?.pid]);
  expect(mapping?.pid).toBeGreaterThan(1);
});

test.for([
  { name: "a call that the engine never makes", argv: ["filter", "165"], text: 4, notices: 0 },
  { name: "process_vm_readv", argv: ["filter", "310"], text: 4, notices: 1 },
  { name: "process_vm_readv, with threads", argv: ["filter", "310", "threads"], text: -1, notices: 1 },
  { name: "getpid", argv: ["filter", "39"], text: -1, notices: 1 },
  { name: "nearly everything", argv: ["strict"], text: -1, notices: 1 },
])("a program survives its own seccomp filter against $name", async ({ argv, text, notices }) => {
  const said: string[] = [];
  const { status, word, memory, pid } = await runUnder(stepIn(prog, EVERYTHING), [prog, ...argv], {
    notify: (each) => said.push(each),
  });
  expect([status, word(0), word(2), said.length]).toEqual([0, argv[0] === "strict" ? 1 : 2, text, notices]);
  expect(idsIn(memory)).toEqual([pid, pid]);
});

test("a running process is refused if its filter could kill it, and only then", async (context) => {
  needs(context, "root");
  const [harmless, deadly] = [await waiting(prog, "wait", "165"), await waiting(prog, "wait", "9")];
  await (await attach(stepIn(prog), { kind: "process", pid: harmless.pid })).close();
  await expect(attach(stepIn(prog), { kind: "process", pid: deadly.pid })).rejects.toThrow(/seccomp/);
  expect([await harmless.wake(), await deadly.wake()]).toEqual([0, 0]);
});

test.for(["", "-static"])("a signal handler throws from a moved instruction %s", async (linking) => {
  const file = `${folder}/thrower${linking}`;
  shell(folder, `g++ -O2 -fcf-protection=none -fnon-call-exceptions ${linking} -o ${file} thrower.cc`);
  const { status, word } = await runUnder(stepIn(file), [file]);
  expect([status, word(0)]).toEqual([7, 1]);
});

test("attaching to a child of this very process does not make Node think that it has ended", async () => {
  const { pid, child } = await waiting(prog, "slow");
  await (await attach(stepIn(prog), { kind: "process", pid })).close();
  child.kill("SIGTERM");
  expect(await once(child, "exit")).toEqual([null, "SIGTERM"]);
});

test("a semaphore is raised while its hook is placed, also in a deleted file", async () => {
  shell(folder, "cp prog gone");
  const { pid, wake } = await waiting(`${folder}/gone`, "wait");
  fs.rmSync(`${folder}/gone`);
  const program = stepIn(prog);
  const objects = [{ kind: "file", name: `${folder}/gone`, path: `/proc/${pid}/exe` }] as const;
  const hooks = program.hooks.map((hook) => ({ ...hook, semaphore: addressOf(prog, "semaphore") }));
  const attachment = await attach({ ...program, objects, hooks }, { kind: "process", pid });
  expect(await wake()).toBe(1);
  await attachment.detach();
  expect([await wake(), new BigInt64Array(attachment.memory)[0]]).toEqual([0, 1n]);
  await attachment.close();
});

test("a stopped process stays stopped, and a breakpoint in the way is refused", async () => {
  const { pid, wake } = await waiting(prog, "wait");
  const state = () => /State:\s+(\w)/.exec(fs.readFileSync(`/proc/${pid}/status`, "utf8"))?.[1];
  process.kill(pid, "SIGSTOP");
  await expect.poll(state).toBe("T");
  const attachment = await attach(stepIn(prog), { kind: "process", pid }, { code: true });
  await attachment.detach();
  const last = attachment.sideRecords().findLast((each) => each.type === "poke")!;
  await attachment.close();
  await expect.poll(state).toBe("T");
  using memory = new ProcessMemory(pid);
  memory.write(last.address, Buffer.of(0xcc));
  await expect(attach(stepIn(prog), { kind: "process", pid })).rejects.toThrow(/not what the file holds/);
  memory.write(last.address, last.new);
  process.kill(pid, "SIGCONT");
  expect(await wake()).toBe(0);
  expect(fs.readFileSync(`/proc/${pid}/maps`, "utf8")).not.toContain("memfd:");
});

test("the pokes tell what the process's memory holds, before and after", async () => {
  const { pid } = await waiting(prog, "wait");
  using memory = new ProcessMemory(pid);
  const attachment = await attach(stepIn(prog), { kind: "process", pid }, { code: true });
  const check = (registered: boolean): number => {
    const records = attachment.sideRecords();
    const pokes = records.filter((each) => each.type === "poke");
    for (const poke of pokes) expect(memory.read(poke.address, poke.new.length)).toEqual(Buffer.from(poke.new));
    expect(new Set(records.flatMap((each) => (each.type === "symbol" ? each.registered : [])))).toEqual(
      new Set([registered]),
    );
    return pokes.filter(({ old }) => old.length > 0).length;
  };
  const placed = check(true);
  await attachment.detach();
  expect(check(false)).toBe(placed);
  await attachment.close();
});
