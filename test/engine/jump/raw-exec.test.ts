import { beforeAll, expect, test } from "vitest";
import { needs } from "../../support/needs.ts";
import { AS_NOBODY, jsonLines, scratch, shell, sonde, sondeForAnyone } from "../../support/run.ts";

const WAYS = String.raw`
#include <string.h>
#include <sys/mman.h>
#define CALL(text, ...) asm volatile(text "; syscall" :: "D"(argv[0]), "S"(argv), "d"(0), ##__VA_ARGS__ : "rcx", "r11", "memory")
__attribute__((noipa)) static void any(long number, char **argv) { CALL("", "a"(number)); }
void become(const char *way, char **argv) {
  if (!strcmp(way, "constant")) CALL("", "a"(59));
  if (!strcmp(way, "wide")) CALL("mov $59, %%rax");
  if (!strcmp(way, "pushed")) CALL("push $59; pop %%rax");
  if (!strcmp(way, "wrapper")) any(59, argv);
  char *code = mmap(0, 4096, 7, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (!strcmp(way, "generated")) ((void (*)())memcpy(code, "\xb8\x3b\0\0\0\x0f\x05", 7))(argv[0], argv, 0L);
}`;

const folder = scratch({
  "ways.c": WAYS,
  "main.c": `void become(const char *, char **);
    int main(int argc, char **argv) { become(argv[1], argv + 2); return 1; }`,
  "through.c": `#include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void become(const char *, char **);
    static void *generated(void *argv) { become("generated", argv); return 0; }
    int main(int argc, char **argv) {
      pthread_t thread;
      if (argv[1][0] == 't') pthread_create(&thread, 0, generated, argv + 2), pause();
      if (argv[1][0] == 'f') execl("/nowhere", "nothing", NULL);
      if (argv[1][0] == 'f' || fork() == 0) generated(argv + 2);
      wait(0);
    }`,
  // With an argument it goes on until it is probed, which changes its code.
  "leaf.c": `#include <unistd.h>
    __attribute__((noipa)) int step(int n) { return n * 77777 + 1; }
    int main(int argc, char **argv) {
      for (int turn = 0; argc > 1 && turn < 2000 && *(volatile unsigned char *)step != 0xe9; turn++) usleep(10000);
      step(1);
    }`,
  "starter.go": `package main
    import ("os"; "syscall")
    func main() { syscall.Exec(os.Args[1], os.Args[1:], nil) }`,
});

beforeAll(() => {
  shell(
    folder,
    `gcc -O2 -fcf-protection=none -o leaf leaf.c
    gcc -O2 -o dynamic main.c ways.c; gcc -O0 -s -o stripped main.c ways.c; gcc -O2 -static -o static main.c ways.c
    gcc -O2 -shared -fPIC -o libways.so ways.c; gcc -o linked main.c ./libways.so
    gcc -O2 -pthread -o through through.c ways.c`,
  );
});

function count(engine: string, script: string) {
  const words = ["count", "--json", "--engine", engine, "-x", "leaf", "step", "--", "sh", "-c", script];
  const { status, stdout, stderr } = sonde(folder, words);
  expect(status, stderr).toBe(0);
  return { ...jsonLines(stdout).pop(), stderr };
}

test.for(["dynamic", "stripped", "static", "linked"])("an exec without the C library is followed: %s", (program) => {
  const script = `for way in constant wide pushed wrapper; do ./${program} $way ./leaf; done`;
  expect(count("jump", script)).toMatchObject({ hits: 4, lost: 0 });
});

test("an exec from generated code is noticed, counted as loss, and caught up with", () => {
  const stderr = expect.stringMatching(/made an exec that the jump engine saw only later/);
  expect(count("jump", "./dynamic generated ./leaf wait")).toMatchObject({ hits: 2, lost: 1, stderr });
});

test.for([
  ["the program", "./dynamic generated"],
  ["a forked child", "./through child"],
  ["a second thread", "./through thread"],
  ["a program whose own exec failed", "./through failure"],
])("such an exec is loss even if the new program ends at once, when made by %s", ([, starter], context) => {
  // Not every kernel lets other users open perf events.
  needs(context, "root");
  const stderr = expect.stringMatching(/made an exec that the jump engine saw only later/);
  expect(count("jump", `for turn in 1 2 3; do ${starter} ./leaf; done`)).toMatchObject({ lost: 3, stderr });
});

test("a forked child that makes such an exec is caught up with", (context) => {
  needs(context, "root");
  expect(count("jump", "./through child ./leaf wait")).toMatchObject({ hits: 2, lost: 1 });
});

test("under a low limit on locked memory, an ordinary user's is left to the program", (context) => {
  needs(context, "root", "setpriv");
  const words = [...AS_NOBODY, ...sondeForAnyone(), "count", "--engine", "jump", "-x", "leaf", "step", "--"];
  const script = `ulimit -l 64; ${words.join(" ")} sh -c 'cat /proc/$PPID/maps'`;
  const maps = shell(folder, script);
  expect(maps).toContain("koffi");
  expect(maps).not.toContain("[perf_event]");
});

test("what a Go program starts is loss to the jump engine, so auto avoids it", (context) => {
  needs(context, "go", "root");
  shell(folder, "go build -o starter starter.go");
  expect(count("jump", "./starter ./leaf")).toMatchObject({ lost: 1, stderr: expect.stringMatching(/written in Go/) });
  expect(count("auto", "./starter ./leaf")).toMatchObject({ engine: "kernel", hits: 1, lost: 0 });
});
