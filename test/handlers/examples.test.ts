import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, ROOT, run, SONDE, scratch, shell } from "../support/run.ts";

const PROGRAM = `
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#define KEPT __attribute__((noipa))
void *volatile last;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
KEPT int nap(int microseconds) { return usleep(microseconds); }
KEPT void leaky(void) { last = malloc(100); last = realloc(last, 700); last = realloc(0, 77); last = 0; }
KEPT void tidy(void) { last = calloc(9, 1000); free(last); last = 0; }
KEPT void *contend(void *unused) { pthread_mutex_lock(&lock); return (void *)(long)pthread_mutex_unlock(&lock); }
int main(void) {
  char bytes[300];
  int file = open("/dev/zero", O_RDONLY);
  for (int i = 0; i < 10; i++) leaky(), tidy(), read(file, bytes, sizeof bytes);
  pthread_t thread;
  pthread_mutex_lock(&lock);
  pthread_create(&thread, 0, contend, 0);
  while (*(volatile int *)&lock != 2) {} // In glibc: locked, and waited for.
  nap(300000);
  pthread_mutex_unlock(&lock);
  return pthread_join(thread, 0);
}`;

const folder = scratch({ "program.c": PROGRAM });

function example(name: string, args: string[] = [], command = ["./program"]) {
  if (!fs.existsSync(path.join(folder, "program"))) shell(folder, "gcc -O2 -g -pthread -w program.c -o program");
  const script = path.join(ROOT, "examples", name);
  const words = [process.execPath, SONDE, "run", script, ...args, "--json", "-o", "out", "--", ...command];
  const { status, stderr } = run(folder, ["sh", "-c", 'exec "$@" >printed', "sh", ...words]);
  expect(status, stderr).toBe(0);
  const records = jsonLines(fs.readFileSync(path.join(folder, "out"), "utf8"));
  expect(records.at(-1).lost).toBe(0);
  return { records, stdout: fs.readFileSync(path.join(folder, "printed"), "utf8") };
}

const under = (records, name: string) => records.filter(({ stack }) => stack?.some((frame) => frame.function === name));

test("slow-calls shows a slow call's arguments", (context) => {
  needs(context, "gcc");
  expect(example("slow-calls.ts", ["nap", "100"]).records[0].values).toEqual({ microseconds: 300000, $retval: 0 });
});

test("leaks adds up what is never freed", (context) => {
  needs(context, "gcc");
  const { records } = example("leaks.ts");
  expect(under(records, "leaky").map(({ sum }) => sum)).toEqual([7000, 770]);
  expect(under(records, "tidy")).toEqual([]);
});

test("lock-wait finds who waits", (context) => {
  needs(context, "gcc");
  expect(under(example("lock-wait.ts").records, "contend")).toMatchObject([{ event: "microseconds waited", count: 1 }]);
});

test("descriptor-io names what is read", (context) => {
  needs(context, "gcc");
  expect(example("descriptor-io.ts").records[0]).toMatchObject({ key: ["/dev/zero"], sum: 3000 });
});

test("python-objects counts by type, and reports while it runs", (context) => {
  needs(context, "gcc", "deb:python3.11-dbg");
  const program = `import posix, time
class Widget: pass
for _ in range(5000): Widget()
for _ in range(600):
  if posix.stat("printed").st_size > 1: break
  time.sleep(0.1)`;
  const { records, stdout } = example("python-objects.ts", [], ["/usr/bin/python3.11", "-S", "-c", program]);
  expect(records[0]).toMatchObject({ key: ["Widget"], count: 5000 });
  expect(stdout).toMatch(/"\w+": \d+/);
});
