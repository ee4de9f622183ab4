import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { has, needs } from "../support/needs.ts";
import { jsonLines, run, SONDE, scratch, shell, sonde } from "../support/run.ts";

const PROGRAM = `
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
enum size { SMALL, LARGE };
struct order { int id; enum size size; double price; const char *note; };
__attribute__((noinline)) long take(struct order *order, long n) { asm volatile("" ::: "memory"); return order ? order->id + n : -1; }
__attribute__((noinline)) long serve(long n) {
  struct order order = { n * 10, n % 2, n + 0.5, n % 2 ? "odd" : "even" };
  return 1 + take(n == 2 ? 0 : &order, n);
}
int main(int argc, char **argv) {
  long sum = 0, count = atol(argv[1]);
  if (fork() == 0) _exit(serve(7) < 0);
  wait(0);
  for (long n = 0; n < count; n++) sum += serve(n);
  printf("%ld\\n", sum);
  fflush(stdout);
  if (argc > 2) getchar();
  return 3;
}`;

const folder = scratch({ "shop.c": PROGRAM });
const PROBE = "take n id=order->id size=order->size price=order->price note=order->note";
beforeAll(() => void (has("gcc") && shell(folder, "gcc -O2 -g shop.c -o shop")));

/** What does not change from run to run. */
function lasting(words: string[]) {
  const { stdout, stderr } = sonde(folder, [words[0]!, "--json", ...words.slice(1)]);
  expect(stderr).not.toMatch(/error/);
  return jsonLines(stdout)
    .filter((line) => line.type)
    .map(({ time, pid, tid, stack, total, self, min, max, p50, p90, p99, buckets, duration, ...rest }) => ({
      ...rest,
      stack: stack?.map(({ address, ...frame }: { address: string }) => frame),
    }));
}

describe.for(["kernel", "jump"])("with the %s engine", (engine) => {
  const wanted = engine === "kernel" ? ["root", "gcc"] : ["gcc"];
  const live = ["--engine", engine, "--", "./shop", "4"];

  test("each view shows of a recording what it shows live, also without the program", (context) => {
    needs(context, ...wanted);
    const recorded = sonde(folder, ["record", "--stack", "-o", "hits", PROBE, ...live]);
    expect([recorded.status, recorded.stdout]).toEqual([3, "47\n"]);
    sonde(folder, ["record", "--calls", "-o", "calls", "take n", "serve n", ...live]);
    const views = [
      ["hits", ["trace", "--stack"], [PROBE]],
      ["hits", ["count", "--by", "note,size", "--if", "n != 1", "--stack"], [PROBE]],
      ["calls", ["latency", "--by", "n", "--if", "n > 2"], ["take", "serve"]],
      ["calls", ["graph"], ["take", "serve"]],
    ] as const;
    const sorted = (lines: object[]) =>
      lines.slice(0, -1).toSorted((a, b) => (JSON.stringify(a) < JSON.stringify(b) ? -1 : 1));
    const seen = views.map(([, view, probes]) => lasting([...view, ...probes, ...live]));
    fs.renameSync(`${folder}/shop`, `${folder}/moved`);
    context.onTestFinished(() => fs.renameSync(`${folder}/moved`, `${folder}/shop`));
    expect(seen[0]).toHaveLength(6);
    expect(lasting(["trace", "-i", "hits"])).toEqual(seen[0]);
    for (const [index, [file, view]] of views.entries()) {
      expect(seen[index]!.length).toBeGreaterThan(2);
      expect(sorted(lasting([...view, "-i", file]))).toEqual(sorted(seen[index]!));
    }
  });

  test("perf shows the values, the functions, the stacks and the build id", (context) => {
    needs(context, ...wanted, "perf");
    sonde(folder, ["record", "--stack", "-o", "perf.data", PROBE, ...live]);
    const hits = shell(folder, "perf script -F comm,event,trace,ip,sym --no-inline").trim().split("\n\n");
    expect(hits.map((hit) => hit.split("\n")[0]!.replace(/^shop +sonde:take: /, ""))).toEqual([
      'n=7 id=70 size=LARGE price=7.5 note="odd"',
      'n=0 id=0 size=SMALL price=0.5 note="even"',
      'n=1 id=10 size=LARGE price=1.5 note="odd"',
      expect.stringMatching(/^n=2 id=\(absent\) size=\(absent\) price=<.*null> note=<.*null>$/),
      'n=3 id=30 size=LARGE price=3.5 note="odd"',
    ]);
    for (const hit of hits) expect(hit).toMatch(/ take\n.* serve\n.* main\n/);
    expect(shell(folder, "perf report --stdio -g none --no-children --sort sym,size")).toMatch(
      /60.00% +\[\.\] take +LARGE/,
    );
    const id = /Build ID: (\w+)/.exec(shell(folder, "readelf -n shop"))![1];
    expect(shell(folder, "perf buildid-list")).toContain(`${id} ${folder}/shop`);
  });

  test("after kill -9 the file has every hit, and says that it was cut", async (context) => {
    needs(context, ...wanted);
    const words = [SONDE, "record", "-o", `killed-${engine}`, "take n", ...live, "wait"];
    const child = spawn(process.execPath, words, { cwd: folder, stdio: ["pipe", "pipe", "ignore"] });
    context.onTestFinished(() => void child.stdin.end());
    await once(child.stdout, "data");
    const summary = () => lasting(["count", "-i", `killed-${engine}`]).at(-1);
    await vi.waitFor(() => expect(summary()).toMatchObject({ hits: 5 }), { timeout: 30_000, interval: 300 });
    child.kill("SIGKILL");
    await once(child, "exit");
    expect(summary()).toMatchObject({ engine, hits: 5, lost: 0, cut: true });
  });
});

test("a full disk ends the recording with its reason, the program runs on, and the file is readable", (context) => {
  needs(context, "root", "gcc");
  const record = `${process.execPath} ${SONDE} record --engine jump -o small/file 'take n' -- ./shop 100000`;
  const script = `mkdir -p small; mount -t tmpfs -o size=600k none small; ${record}; echo status $?; cp small/file full`;
  const { stdout, stderr } = run(folder, ["unshare", "--mount", "sh", "-c", script]);
  expect(stderr).toContain("cannot write small/file: no space left on device");
  expect(stdout.split("\n").sort()).toEqual(["", run(folder, ["./shop", "100000"]).stdout.trim(), "status 125"]);
  const lines = lasting(["trace", "-i", "full"]);
  expect(lines.pop()).toMatchObject({ cut: true });
  expect(lines.length).toBeGreaterThan(5000);
  expect(lines.slice(1).findIndex(({ values }, n) => values.n !== n)).toBe(-1);
});

test("the jump engine makes the program wait for a slow reader, and loses nothing", (context) => {
  needs(context, "gcc");
  const command = `${process.execPath} ${SONDE}`;
  const program = "sh -c './shop 3000000 > /dev/null'";
  const pipeline = `${command} record --engine jump -o - -x shop 'take n' -- ${program} | (sleep 1; ${command} count -i - --json)`;
  expect(jsonLines(shell(folder, pipeline)).at(-1)).toMatchObject({ hits: 3_000_001, lost: 0 });
});

test("perf reads calls without values, and has nothing to warn of", (context) => {
  needs(context, "gcc", "perf");
  sonde(folder, ["record", "--calls", "--no-values", "-o", "bare", "take", "--", "./shop", "4"]);
  const script = run(folder, ["perf", "script", "-i", "bare"]);
  expect([script.stderr, script.stdout.trim().split("\n").length]).toEqual(["", 10]);
  expect(run(folder, ["perf", "report", "--stdio", "-i", "bare"]).stderr).toBe("");
});

test("a burst that is written past the page cache is whole", (context) => {
  needs(context, "gcc");
  sonde(folder, ["record", "--engine", "jump", "-o", "burst", "take n", "--", "./shop", "2000000"]);
  const counts = lasting(["count", "-i", "burst", "--if", "n >= 1000000 && n < 1999999"]);
  expect(counts).toMatchObject([{ count: 999_999 }, { lost: 0 }]);
  expect(counts[1].cut).toBeUndefined();
});

test("a probe that cannot be placed leaves an older recording alone", (context) => {
  needs(context, "gcc");
  fs.writeFileSync(`${folder}/kept`, "older");
  expect(sonde(folder, ["record", "-o", "kept", "no_such_function", "--", "./shop", "1"]).status).toBe(125);
  expect(fs.readFileSync(`${folder}/kept`, "utf8")).toBe("older");
});
