/** The torture suite. `SONDE_SEED` repeats a run's random choices. */

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { readMaps } from "../../../src/linux/proc.ts";
import { ProcessMemory } from "../../../src/linux/process-memory.ts";
import { SEED } from "../../support/random.ts";
import { jsonLines, run, SONDE, scratch, shell, sonde } from "../../support/run.ts";
import { addressOf, attach, programOf } from "./harness.ts";

export interface Rounds {
  readonly attaches: number;
  readonly kills: number;
  readonly milliseconds: number;
}

/** Loaded before sonde, it kills sonde at its Nth call of `ptrace` or `pwrite`, the steps that touch the program. */
const SABOTEUR = `
#define _GNU_SOURCE
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>
static long left;
__attribute__((constructor)) static void arm(void) { left = atol(getenv("STEPS")); unsetenv("LD_PRELOAD"); }
static long step(long result) { if (--left == 0) kill(getpid(), SIGKILL); return result; }
long ptrace(long a, long b, long c, long d) { return step(syscall(SYS_ptrace, a, b, c, d)); }
ssize_t pwrite(int a, const void *b, size_t c, off_t d) { return step(syscall(SYS_pwrite64, a, b, c, d)); }`;

function watch(child: ChildProcess) {
  let output = "";
  child.stdout!.on("data", (data) => {
    output += data;
  });
  const closed = once(child.stdout!, "close");
  onTestFinished(() => void child.kill("SIGKILL"));
  return {
    child,
    /** The program's pid; nothing if it never started. */
    async ready(): Promise<number> {
      while (!output.includes("\n") && !child.stdout!.closed) await sleep(2);
      return Number(/^ready (\d+)/.exec(output)?.[1]);
    },
    /** How many calls it made. */
    async finish(): Promise<number> {
      child.stdio[3]?.destroy();
      await closed;
      expect(output).toMatch(/^ready \d+\nok \d+\n$/);
      return Number(/ok (\d+)/.exec(output)![1]);
    },
  };
}

/** Node closes a child's standard input when that child exits, so the program gets another pipe as its input. */
function start(argv: string[], env: Record<string, string> = {}) {
  const assignments = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  return watch(
    spawn("sh", ["-c", 'exec env "$@" <&3 3<&-', "sh", ...assignments, ...argv], {
      stdio: ["ignore", "pipe", "ignore", "pipe"],
    }),
  );
}

function codeOf(pid: number): string[] {
  using memory = new ProcessMemory(pid);
  const code = readMaps(pid).filter(
    ({ permissions, inode, name }) => permissions === "r-xp" && (inode !== 0 || name === "[vdso]"),
  );
  return code.map(({ start, end }) => memory.read(start, end - start).toString("base64"));
}

const homesOf = (pid: number): number => readMaps(pid).filter(({ name }) => name.includes("memfd:sonde")).length;

export function torture({ attaches, kills, milliseconds }: Rounds): void {
  const folder = scratch({ "saboteur.c": SABOTEUR });
  const victim = `${folder}/victim`;
  const seed = SEED;
  const random = (count: number, max: number): number[] =>
    fc.sample(fc.noBias(fc.integer({ min: 1, max })), { seed, numRuns: count });
  const PROBES = ["work n text", "work%return $retval", "inner"];
  const tracer = (output: string): string[] => [
    process.execPath,
    SONDE,
    "trace",
    "--engine",
    "jump",
    "--json",
    "-o",
    output,
    ...PROBES,
  ];
  const countFor = (pid: number, ...more: string[]) =>
    sonde(folder, ["count", "--engine", "jump", "--json", ...more, ...PROBES, "-p", `${pid}`]);
  const sabotage = (steps: number) => ({ LD_PRELOAD: `${folder}/saboteur.so`, STEPS: `${steps}` });

  beforeAll(() => {
    shell(
      folder,
      `gcc -O2 -g -pthread -o victim ${import.meta.dirname}/victim.c; gcc -shared -fPIC -o saboteur.so saboteur.c`,
    );
  });

  test(`attaching and detaching ${attaches} times restores every byte and leaves nothing`, async () => {
    const running = start([victim]);
    const pid = await running.ready();
    const before = codeOf(pid);
    const program = programOf(victim, [addressOf(victim, "work"), addressOf(victim, "inner")]);
    let hits = 0;
    for (const pause of random(attaches, 4)) {
      const attachment = await attach(program, { kind: "process", pid });
      await sleep(pause);
      await attachment.detach();
      hits += Number(new BigInt64Array(attachment.memory)[0]);
      await attachment.close();
    }
    expect(hits).toBeGreaterThan(0);
    expect(codeOf(pid).map((code, index) => code === before[index])).not.toContain(false);
    expect(homesOf(pid)).toBeLessThanOrEqual(1);
    await running.finish();
  });

  test("a process survives the death of sonde at any step, and the next sonde clears up", async () => {
    const running = start([victim, "lenient"]);
    const pid = await running.ready();
    const [before] = codeOf(pid);
    let killed = 0;
    for (const steps of random(kills, 260)) {
      const argv = [...tracer("/dev/null"), "--duration", "0.02", "-p", `${pid}`];
      const { status, signal, stderr } = run(folder, argv, sabotage(steps));
      if (signal === "SIGKILL") killed++;
      else expect(status, stderr).toBe(0);
    }
    expect(killed).toBeGreaterThan(0);
    expect(jsonLines(countFor(pid, "--duration", "0.2").stdout).at(-1).hits).toBeGreaterThan(0);
    expect(codeOf(pid)[0] === before).toBe(true);
    await running.finish();
  });

  test("a command survives the death of sonde at any step, also while it waits for a full ring", async () => {
    for (const steps of [...random(Math.ceil(kills / 2), 130), 1e9]) {
      const running = start([...tracer("/dev/null"), "--", victim, "lenient"], sabotage(steps));
      if (Number.isNaN(await running.ready())) continue;
      if (steps === 1e9) {
        running.child.kill("SIGSTOP");
        await sleep(500);
      }
      running.child.kill("SIGKILL");
      await running.finish();
    }
  });

  test.for(["count", "latency"])("%s is exact under a signal storm, thread churn and forks", async (view) => {
    const running = start([
      process.execPath,
      SONDE,
      view,
      "--engine",
      "jump",
      "--json",
      "-o",
      `${folder}/out`,
      "work",
      "--",
      victim,
    ]);
    const exited = once(running.child, "exit");
    await running.ready();
    await sleep(milliseconds);
    const calls = await running.finish();
    await exited;
    expect(jsonLines(fs.readFileSync(`${folder}/out`, "utf8"))).toMatchObject([{ count: calls }, { lost: 0 }]);
  });

  test("a full ring holds the command back and loses nothing", async () => {
    const running = start([
      process.execPath,
      SONDE,
      "record",
      "--engine",
      "jump",
      "-o",
      `${folder}/data`,
      "work n",
      "--",
      victim,
    ]);
    const exited = once(running.child, "exit");
    await running.ready();
    running.child.kill("SIGSTOP");
    await sleep(400);
    running.child.kill("SIGCONT");
    const calls = await running.finish();
    await exited;
    expect(jsonLines(sonde(folder, ["count", "--json", "-i", "data"]).stdout).at(-1)).toMatchObject({
      hits: calls,
      lost: 0,
    });
  });

  test("a second sonde is refused, and the first goes on", async () => {
    const running = start([victim]);
    const pid = await running.ready();
    const first = await attach(programOf(victim, [addressOf(victim, "work")]), { kind: "process", pid });
    const second = countFor(pid, "--duration", "0.1");
    expect([second.status, second.stderr]).toEqual([1, expect.stringContaining("another sonde")]);
    const hits = new BigInt64Array(first.memory);
    const before = hits[0]!;
    await expect.poll(() => hits[0]! > before).toBe(true);
    await first.close();
    await running.finish();
  });
}
