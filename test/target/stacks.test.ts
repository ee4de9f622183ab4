import fs from "node:fs";
import { expect, test } from "vitest";
import type { Mapping, Stack } from "../../src/model/records.ts";
import { Binaries } from "../../src/target/binaries.ts";
import { Stacks } from "../../src/target/stacks.ts";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";

/** Single-steps a child from `outer` on, and prints its mappings, then its registers and stack at each instruction. */
const STEPPER = `
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
volatile int sink;
__attribute__((noipa)) void handler(int n) { sink = n + time(0); }
__attribute__((noipa)) int compare(const void *a, const void *b) { raise(SIGUSR1); return sink; }
static inline __attribute__((always_inline)) void sorted(int *items) { qsort(items, 2, sizeof(int), compare); sink++; }
__attribute__((noipa)) void outer(int n) { _Alignas(64) int aligned[2] = {1, 2}; int items[n]; memcpy(items, aligned, 8); sorted(items); sorted(aligned); }
int main(void) {
  int status, child = fork();
  if (!child) { signal(SIGUSR1, handler); ptrace(PTRACE_TRACEME, 0, 0, 0); raise(SIGSTOP); outer(2); _exit(0); }
  wait(&status);
  char text[64]; sprintf(text, "cat /proc/%d/maps > maps", child); system(text);
  FILE *out = fopen("steps", "w");
  for (long started = 0, left = 20000; WIFSTOPPED(status) && left--; waitpid(child, &status, 0)) {
    struct user_regs_struct r; ptrace(PTRACE_GETREGS, child, 0, &r);
    if (r.rip == (long)outer) started = r.rsp;
    if (started && r.rsp > started) break;
    static long words[17 + 2048];
    memcpy(words, (long[]){r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}, 17 * 8);
    for (int i = 0; started && i < 2048 && r.rsp + 8 * i < started + 1024; i++) words[17 + i] = ptrace(PTRACE_PEEKDATA, child, r.rsp + 8 * i, 0);
    if (started) fwrite(words, sizeof words, 1, out);
    ptrace(PTRACE_SINGLESTEP, child, 0, WSTOPSIG(status) == SIGUSR1 ? SIGUSR1 : 0);
  }
  kill(child, SIGKILL);
  return fclose(out);
}`;
const [REGISTERS, STACK] = [17 * 8, 2048 * 8];

function stepped(flags: string) {
  const folder = scratch({ "steps.c": STEPPER });
  shell(folder, `gcc -O2 -g -w -Wl,-z,now ${flags} -o stepper steps.c; ./stepper`);
  const maps = fs.readFileSync(`${folder}/maps`, "utf8").matchAll(/^(\w+)-(\w+) r-xp (\w+) \S+ \d+ +(.*)$/gm);
  const mappings = [...maps].map(([, start, end, offset, name]): Mapping => {
    return {
      type: "mapping",
      time: 0,
      pid: 1,
      start: parseInt(start!, 16),
      end: parseInt(end!, 16),
      offset: parseInt(offset!, 16),
      name: name!,
    };
  });
  const data = fs.readFileSync(`${folder}/steps`);
  const unwindAll = (stacks: Stacks, pid = 1, size = STACK): Stack[] =>
    Array.from({ length: data.length / (REGISTERS + STACK) }, (_, step) => {
      const at = step * (REGISTERS + STACK);
      const registers = Array.from({ length: 17 }, (_, index) => Number(data.readBigInt64LE(at + 8 * index)));
      return stacks.stackOf(
        stacks.unwind(stacks.follow(pid, []), registers, data.subarray(at + REGISTERS, at + REGISTERS + size)),
      );
    });
  return { mappings, unwindAll };
}

function stacksWith(mappings: readonly Mapping[], notify?: (message: string) => void): Stacks {
  const stacks = new Stacks(new Binaries({ notify }));
  for (const mapping of mappings) stacks.note(mapping);
  return stacks;
}

const names = (stack: Stack): string => stack.map((frame) => `${frame.function}${frame.inlined ? "*" : ""}`).join(" ");

test.for(["-fomit-frame-pointer", "-fno-omit-frame-pointer"])(
  "every instruction unwinds to _start, with %s",
  (flags, context) => {
    needs(context, "gcc", "deb:libc6-dbg");
    const { mappings, unwindAll } = stepped(flags);
    const all = unwindAll(stacksWith(mappings));
    expect(all.length).toBeGreaterThan(300);
    expect(all.map(names).filter((text) => !/outer main .* _start$/.test(text))).toEqual([]);
    const inHandler = all.find((stack) => stack[0]?.function === "handler")!;
    expect(names(inHandler)).toMatch(/^handler __restore_rt .*raise compare .*qsort.* sorted\* outer main/);
    const own = inHandler.filter(({ file }) => file?.endsWith("steps.c"));
    expect(own.map(({ line }) => line)).toEqual([12, 13, 14, 15, 18]);
  },
);

test("stacks repeat as the same array, follow forks, stop where the copy does, and refuse another build", (context) => {
  needs(context, "gcc");
  const { mappings, unwindAll } = stepped("");
  const stacks = stacksWith(mappings);
  const [first] = unwindAll(stacks) as [Stack];
  stacks.note({ type: "fork", time: 0, pid: 2, parent: 1 });
  expect(unwindAll(stacks, 2)[0]).toBe(first);
  expect(stacks.symbolize(2, [...new Set(first.map(({ address }) => address))])).toBe(first);
  expect(names(unwindAll(stacks, 2, 8)[0]!)).toBe("outer main [truncated]");
  expect(names(unwindAll(stacks, 3)[0]!)).toBe("undefined [truncated]");
  const told: string[] = [];
  const other = stacksWith(
    mappings.map((mapping) => ({ ...mapping, buildId: "00ff" })),
    (message) => told.push(message),
  );
  expect([unwindAll(other)[0]![0]!.function, told[0]]).toEqual([
    undefined,
    expect.stringMatching(/stepper is not the build that ran/),
  ]);
});

test("stacks that have a frame in common have it as one object", () => {
  const stacks = new Stacks(new Binaries());
  stacks.note({ type: "mapping", time: 0, pid: 1, start: 0, end: 1 << 30, offset: 0, name: process.execPath });
  const [one, other] = [0x2000, 0x3000].map((inner) => stacks.symbolize(1, [inner, 0x1000]));
  expect([one, other].map((stack) => stack!.map(({ address }) => address))).toEqual([
    [0x2000, 0x1000],
    [0x3000, 0x1000],
  ]);
  expect(one![1]).toBe(other![1]);
});
