import { beforeAll, expect, test } from "vitest";
import { openCodeHistory } from "../../src/api/code.ts";
import { has, needs } from "../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../support/run.ts";

/** It prints its own code and its first trampoline: patched, in a child, and once the patch has gone. */
const PROGRAM = `
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
__attribute__((noinline)) long twice(long n) { asm volatile("nop; nop; nop" ::: "memory"); return 2 * n + 1; }
__attribute__((noinline)) long other(long n) { return n ^ 5; }
static void look(const volatile unsigned char *code, int size) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  printf("%d %ld%09ld %p ", getpid(), now.tv_sec, now.tv_nsec, code);
  for (int at = 0; at < size; at++) printf("%02x", code[at]);
  puts("");
  fflush(stdout);
}
int main(void) {
  const volatile unsigned char *code = (void *)twice;
  int distance;
  memcpy(&distance, (void *)code + 1, 4);
  look(code, 9);
  look(code + 5 + distance, 24);
  if (fork() == 0) { twice(0); look(code, 9); _exit(0); }
  wait(0);
  while (code[0] == 0xe9) twice(1), usleep(1000);
  usleep(200000);
  look(code, 9);
}`;

const folder = scratch({ "self.c": PROGRAM });
let looks: string[][] = [];
beforeAll(() => {
  if (!has("gcc")) return;
  shell(folder, "gcc -O2 -g -fcf-protection=none self.c -o self");
  const { stdout } = sonde(folder, [
    "record",
    "--code",
    "--engine",
    "jump",
    "--max-hits",
    "2",
    "twice",
    "--",
    "./self",
  ]);
  looks = stdout
    .trim()
    .split("\n")
    .map((line) => line.split(" "));
});

const code = (...words: string[]) => sonde(folder, ["code", "-i", "sonde.data", ...words]);

test("the jump engine's replay equals the process's memory", async (context) => {
  needs(context, "gcc");
  const history = await openCodeHistory(`${folder}/sonde.data`);
  expect(looks.map(([, , , hex]) => hex!.startsWith("e9"))).toEqual([true, false, true, false]);
  for (const [pid, time, address, hex] of looks) {
    const replayed = history.bytesAt(BigInt(address!), BigInt(time!), hex!.length / 2, Number(pid));
    expect(replayed).toEqual([...Buffer.from(hex!, "hex")]);
  }
  const names = looks.map(([, time, address]) => history.symbolAt(BigInt(address!), BigInt(time!))?.name);
  expect(names).toEqual(["twice", "sonde_trampolines", "twice", "twice"]);
  expect(history.changes().filter(({ gap }) => gap)).toEqual([]);
});

test("a probe's life is shown in steps, with the engine's own hooks folded away", (context) => {
  needs(context, "gcc");
  const pokes = jsonLines(code("--json").stdout).filter(
    ({ probe, pid }) => probe?.symbol === "twice" && `${pid}` === looks[0]![0],
  );
  expect(pokes.map(({ step }) => step).slice(0, 3)).toEqual(["trampoline", "jump", "unjump"]);
  expect(pokes[1]).toMatchObject({ symbol: "twice", address: looks[0]![2], old: pokes[2].new, new: pokes[2].old });
  const { stdout } = code();
  expect(stdout).toMatch(
    /^probe twice at 0x\w+ in process \d+\n[\s\S]* jump\n +- +90 +nop\n[\s\S]*\+ +e9 .* <sonde_trampolines\+\d+>/,
  );
  expect(stdout).not.toContain("execve");
  expect(code("--full").stdout).toContain("probe execve");
});

test("--at disassembles a function as it was then, poked or not", (context) => {
  needs(context, "gcc");
  const at = (time: string, where: string) =>
    jsonLines(code("--at", time, where, "--json").stdout).map(({ text }) => text);
  const [patched, restored] = [looks[0]![1]!, looks[3]![1]!];
  expect(at(patched, "twice").slice(0, 3)).toEqual([
    expect.stringMatching(/^jmp .*<sonde_tramp/),
    expect.stringMatching(/^\(rest/),
    "ret",
  ]);
  expect(at(restored.replace(/\d{9}$/, ".$&"), looks[0]![2]!).slice(0, 3)).toEqual(["nop", "nop", "nop"]);
  expect(at(patched, "other").join("; ")).toMatch(/xor \$5,%r.*ret/);
  expect(code("--at", patched, "twise")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/no code of twise\n.*twice/),
  });
});

test("the view is the same live", (context) => {
  needs(context, "gcc");
  const { stdout } = sonde(folder, ["code", "--engine", "jump", "--max-hits", "2", "twice", "--", "./self"]);
  expect(stdout).toMatch(/probe twice at [\s\S]* trampoline [\s\S]* jump\n[\s\S]* unjump\n/);
});
