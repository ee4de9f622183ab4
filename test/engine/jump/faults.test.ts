/** What goes wrong around a run, tried through the command line. */

import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { needs } from "../../support/needs.ts";
import { SEED } from "../../support/random.ts";
import { AS_NOBODY, jsonLines, run, SONDE, scratch, shell, sonde, sondeForAnyone } from "../../support/run.ts";

const folder = scratch();
const prog = `${folder}/prog`;
const JUMP = ["--engine", "jump", "--json"];
const NO_TRACE = /^\s+at |a bug/m;
beforeAll(() => void shell(folder, `gcc -O2 -g -o prog ${import.meta.dirname}/awkward.c`));

async function running(...args: string[]): Promise<number> {
  const child = spawn(prog, args, { stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child.pid!;
}

const isPatched = (pid: number): boolean => fs.readFileSync(`/proc/${pid}/maps`, "utf8").includes("memfd:sonde");
const isRunning = (pid: number): boolean => /State:\s+[RSD]/.test(fs.readFileSync(`/proc/${pid}/status`, "utf8"));

async function attached(pid: number, probe: string) {
  const child = spawn(process.execPath, [SONDE, "trace", ...JUMP, probe, "-p", `${pid}`], { stdio: "pipe" });
  onTestFinished(() => void child.kill("SIGKILL"));
  await once(child.stdout, "data");
  return child;
}

test("under -p, children are not traced, whether they come from fork, vfork or exec", async () => {
  const pid = await running("family");
  const { stdout } = sonde(folder, ["count", ...JUMP, "step", "--by", "n", "--max-hits", "20", "-p", `${pid}`]);
  expect(jsonLines(stdout)).toMatchObject([{ key: [1], count: 20 }, { lost: 0 }]);
  expect(isPatched(pid)).toBe(false);
});

test("the kernel engine refuses an instruction that a sonde has moved, and clears up once that is killed", async (context) => {
  needs(context, "root");
  const pid = await running("family");
  const first = await attached(pid, "padded");
  const second = () =>
    sonde(folder, ["count", "--engine", "kernel", "--json", "padded+5", "--max-hits", "3", "-p", `${pid}`]);
  expect(second().stderr).toContain("has changed its code");
  first.kill("SIGKILL");
  await once(first, "exit");
  expect(isPatched(pid)).toBe(true);
  expect(jsonLines(second().stdout).at(-1)).toMatchObject({ hits: 3 });
  expect(isPatched(pid)).toBe(false);
});

test.for([
  ["trace", "step n text"],
  ["count", "step", "--by", "n,text", "--stack"],
  ["latency", "step", "--by", "text"],
  ["graph", "step"],
])("%s ends well when the program scribbles on the shared memory", (args) => {
  const seed = `${SEED}`;
  const command = [prog, "scribble", seed, ...(args[0] === "trace" ? ["out"] : [])];
  const { status, stdout, stderr } = sonde(folder, [...args, ...JUMP, "-o", "out", "--", ...command]);
  expect(stderr).not.toMatch(NO_TRACE);
  expect([status, stdout]).toEqual([0, "done\n"]);
  const records = jsonLines(fs.readFileSync(`${folder}/out`, "utf8"));
  expect(records.at(-1).type).toBe("summary");
  // The probes work again afterwards, and tell the time.
  const last = records.findLast((each) => each.values?.text === "afterwards");
  if (args[0] === "trace") expect(Number(`${last.time}`.replace("n", ""))).toBeLessThan(process.hrtime.bigint());
});

test("a request that names another process is ignored", async () => {
  const other = await running("idle");
  const stops = (): string => /^voluntary.*/m.exec(fs.readFileSync(`/proc/${other}/status`, "utf8"))![0];
  await expect.poll(() => /State:\s+S/.test(fs.readFileSync(`/proc/${other}/status`, "utf8"))).toBe(true);
  const before = stops();
  const { stdout, stderr } = sonde(folder, ["count", ...JUMP, "step", "--", prog, "forge", `${other}`]);
  expect(jsonLines(stdout).at(-1), stderr).toMatchObject({ hits: 1, lost: 0 });
  expect(stops()).toBe(before);
});

test("signal handlers that longjmp out of hits do not starve later ones", () => {
  const { status, stdout } = sonde(folder, ["count", ...JUMP, "step", "--by", "text", "--", prog, "escape"]);
  expect(status).toBe(0);
  expect(jsonLines(stdout)).toContainEqual(expect.objectContaining({ key: ["afterwards"], count: 1000 }));
});

test("a program that cannot be followed into a probed file counts as loss", () => {
  const { status, stdout, stderr } = sonde(folder, ["count", ...JUMP, "step", "--", prog, "debug"]);
  expect([status, jsonLines(stdout).at(-1).lost]).toEqual([0, 1]);
  expect(stderr).toContain("is being traced");
});

test("auto takes the kernel engine for a debugger, and loses nothing", (context) => {
  needs(context, "root");
  const { stdout } = sonde(folder, ["count", "--json", "step", "--", prog, "debug"]);
  expect(jsonLines(stdout).at(-1)).toMatchObject({ engine: "kernel", hits: 1, lost: 0 });
});

test("a program that moves its code to anonymous memory is traced, and outlives the probes", async () => {
  const count = ["count", ...JUMP, "step", "--max-hits", "5"];
  const started = sonde(folder, [...count, "--", prog, "remap"]);
  expect([started.status, jsonLines(started.stdout).at(-1).hits]).toEqual([0, 5]);
  const pid = await running("remap", "endless");
  const joined = sonde(folder, [...count, "--engine", "auto", "--duration", "20", "-p", `${pid}`]);
  expect(jsonLines(joined.stdout).at(-1)?.hits, joined.stderr).toBe(5);
  expect([isRunning(pid), isPatched(pid)]).toEqual([true, false]);
});

test("auto keeps the jump engine for a large glob of which it must skip a few", () => {
  const functions = (count: number, name: string, body: string): string[] =>
    Array.from({ length: count }, (_, index) => `${name}${index}`).map(
      (each) => `.type ${each}, @function; ${each}: ${body}; .size ${each}, . - ${each}`,
    );
  const roomy = functions(1000, "g_roomy", "mov $1, %eax; ret");
  const lines = [".globl main; main: xor %eax, %eax; ret", ...roomy, ...functions(3, "g_tight", "ret"), ""];
  fs.writeFileSync(`${folder}/many.s`, lines.join("\n"));
  shell(folder, "gcc -z noexecstack -o many many.s");
  const summary = jsonLines(sonde(folder, ["count", "--json", "g_*", "--", "./many"]).stdout).at(-1);
  expect([summary.engine, summary.sites, summary.skipped.length]).toEqual(["jump", 1000, 3]);
});

test("a process that execs all the time can be attached to, and runs on", async () => {
  const pid = await running("again");
  for (let round = 0; round < 3; round++) {
    const { status, stdout, stderr } = sonde(folder, [
      "count",
      ...JUMP,
      "-x",
      prog,
      "step",
      "--max-hits",
      "5",
      "-p",
      `${pid}`,
    ]);
    expect(status, stderr).toBe(0);
    expect(jsonLines(stdout).at(-1)).toMatchObject({ hits: 5, lost: 0 });
  }
  expect([isRunning(pid), isPatched(pid)]).toEqual([true, false]);
});

test("at any descriptor limit a run works or says why not, and leaves the process clean", async () => {
  const pid = await running("family");
  let status: number | null = 1;
  for (let limit = 26; status !== 0; limit += 2) {
    const line = [process.execPath, SONDE, "count", ...JUMP, "step", "--max-hits", "1", "-p", `${pid}`];
    const result = run(folder, ["sh", "-c", `ulimit -n ${limit}; exec "$@"`, "sh", ...line]);
    status = result.status;
    expect(result.stderr).not.toMatch(NO_TRACE);
    if (status !== 0) expect(result.stderr).toMatch(/ulimit -n/);
    expect([isRunning(pid), isPatched(pid)]).toEqual([true, false]);
  }
});

test("Ctrl-C at any moment leaves the process clean", async () => {
  const pid = await running("family");
  const start = performance.now();
  const first = await attached(pid, "step");
  const whole = performance.now() - start;
  for (let round = 0, child = first; round < 6; round++) {
    const exited = once(child, "exit");
    if (round > 0) await sleep(whole * (1 - round / 12));
    child.kill("SIGINT");
    const [status, signal] = await exited;
    expect(status === 0 || signal === "SIGINT").toBe(true);
    expect([isRunning(pid), isPatched(pid)]).toEqual([true, false]);
    if (round < 5)
      child = spawn(process.execPath, [SONDE, "count", ...JUMP, "step", "-p", `${pid}`], { stdio: "pipe" });
  }
});

test("an ordinary user traces a command through exec, and attaches to a process", async (context) => {
  needs(context, "root", "setpriv");
  const user = `${AS_NOBODY.join(" ")} env HOME=/nonexistent`;
  const count = `${user} '${sondeForAnyone().join("' '")}' count --json -x ./prog step --by text`;
  expect(jsonLines(shell(folder, `${count} -- sh -c './prog leaf; ./prog leaf'`))).toMatchObject([
    { key: ["leaf"], count: 2 },
    { engine: "jump" },
  ]);
  if (shell(folder, "cat /proc/sys/kernel/yama/ptrace_scope || echo 0") !== "0\n") return;
  const script = `exec 3< <(exec ${user} ./prog family); trap "kill $!" EXIT; read <&3; ${count} --max-hits 2 -p $!`;
  expect(jsonLines(shell(folder, script))).toMatchObject([{ key: ["parent"], count: 2 }, { engine: "jump" }]);
});
