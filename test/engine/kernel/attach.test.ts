/** Who gets breakpoints, and that none stay, whatever becomes of sonde or of its target. */
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { createInterface } from "node:readline";
import { beforeAll, beforeEach, expect, onTestFinished, test } from "vitest";
import { readDefinitions } from "../../../src/linux/tracefs.ts";
import { has, needs } from "../../support/needs.ts";
import { jsonLines, run, SONDE, scratch, shell, sonde, sondeForAnyone } from "../../support/run.ts";

const KERNEL = ["--engine", "kernel", "--json"];

let folder = "";
beforeAll(() => {
  folder = scratch();
  if (has("gcc")) shell(folder, `gcc -O2 -g -pthread -o subject '${import.meta.dirname}/subject.c'`);
});
beforeEach((context) => needs(context, "root", "gcc"));

function start(program: string, ...args: string[]): ChildProcessWithoutNullStreams {
  const child = spawn(program, args, { cwd: folder });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

/** Asks a serving subject to tick, and gives whether it is probed. */
function asker(child: ChildProcessWithoutNullStreams): () => Promise<string> {
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return async () => {
    child.stdin.write("\n");
    return (await lines.next()).value;
  };
}

function startSonde(...args: string[]) {
  const output = `${scratch()}/output`;
  const child = start(process.execPath, SONDE, "count", ...KERNEL, "-o", output, ...args);
  const ended = once(child, "exit").then(([status]) => status);
  // Once it has its programs, sonde first waits when all is placed and switched on.
  const state = () =>
    run(folder, ["sh", "-c", 'ls -l "$0/fd" | grep -q bpf-prog && cat "$0/wchan"', `/proc/${child.pid}`]);
  const attached = () => expect.poll(() => state().stdout).toMatch(/poll/);
  const records = () => jsonLines(fs.readFileSync(output, "utf8"));
  return { child, ended, attached, records, summary: () => records().at(-1) };
}

/** The groups of temporary events that a sonde has, by its janitor's arguments. */
function janitorOf(pid: number | undefined): { pid: number; group: string } {
  const [janitor = "", group = ""] = shell(
    folder,
    `grep -laP 'sonde-janitor\\x00${pid}\\x00' /proc/[0-9]*/cmdline 2>/dev/null | head -1 | xargs -I@ sh -c 'echo @; grep -aoP "sonde_tmp_\\w+" @'`,
  ).split("\n");
  expect(isDefined(group)).toBe(true);
  return { pid: Number(janitor.split("/")[2]), group };
}

const isDefined = (group: string): boolean => readDefinitions("uprobe").some((line) => line.includes(`:${group}/`));

function summaryOf(result: ReturnType<typeof run>) {
  expect(result.status, result.stderr).toBe(0);
  return jsonLines(result.stdout).at(-1);
}

test("nested forks and short threads, side by side, lose no hit", () => {
  const result = sonde(folder, [
    "count",
    ...KERNEL,
    "-x",
    "subject",
    "tick",
    "--",
    "sh",
    "-c",
    "./subject tree & ./subject tree; wait",
  ]);
  expect(summaryOf(result)).toMatchObject({ hits: 296, lost: 0 });
});

test("another process that runs the same file gets no breakpoint", async () => {
  const earlier = asker(start("./subject", "serve"));
  const traced = startSonde("tick", "--", "./subject", "serve");
  expect(await asker(traced.child)()).toBe("probed");
  expect([await earlier(), await asker(start("./subject", "serve"))()]).toEqual(["clean", "clean"]);
  traced.child.stdin.end();
  expect([await traced.ended, traced.summary().hits]).toEqual([0, 1]);
});

test.for(["serve", "serve-in-thread"])("Ctrl-C restores a running process and prints the results: %s", async (mode) => {
  const subject = start("./subject", mode);
  const ask = asker(subject);
  await ask();
  // Any thread's id stands for its process.
  const tid = fs.readdirSync(`/proc/${subject.pid}/task`).at(-1)!;
  const traced = startSonde("tick", "-p", tid, "--max-hits", "1000000");
  await traced.attached();
  for (let round = 0; round < 5; round++) expect(await ask()).toBe("probed");
  traced.child.kill("SIGINT");
  expect(await traced.ended).toBe(0);
  expect(traced.summary().hits).toBe(5);
  expect(await ask()).toBe("clean");
});

async function attachAndRelease(mode: string) {
  const subject = start("./subject", mode);
  const traced = startSonde("tick", "-p", `${subject.pid}`);
  await traced.attached();
  subject.stdin.write("\n");
  return { subject, traced, ask: asker(subject) };
}

test("a child of a running process does not keep its parent's breakpoints", async () => {
  const { subject, traced, ask } = await attachAndRelease("serve-in-child");
  await expect.poll(ask).toBe("clean");
  subject.stdin.end();
  expect([await traced.ended, traced.summary()]).toMatchObject([0, { hits: 0, lost: 0 }]);
});

test("after an exec from a second thread the probes come back, and the gap counts as a loss", async () => {
  const { subject, traced, ask } = await attachAndRelease("serve-after-exec");
  await expect.poll(ask).toBe("probed");
  await ask();
  subject.stdin.end();
  expect([await traced.ended, traced.summary().lost]).toEqual([0, 1]);
  expect(traced.summary().hits).toBeGreaterThan(1);
});

test("after an exec that changes privileges the probes come back, and the gap counts as a loss", async () => {
  shell(folder, "install -g 65534 -m 2755 subject set-id");
  const traced = startSonde("-x", "set-id", "tick", "--", "sh", "-c", "./set-id serve; true");
  const ask = asker(traced.child);
  await expect.poll(ask).toBe("probed");
  await ask();
  traced.child.stdin.end();
  expect([await traced.ended, traced.summary().lost]).toEqual([0, 1]);
  expect(traced.summary().hits).toBeGreaterThan(1);
});

test.for([
  ["deleted", "cp subject gone; exec ./gone serve", "rm gone"],
  ["replaced", "cp subject old; exec ./old serve", "cp /bin/true new; mv new old"],
  [
    "in a container",
    "exec unshare --mount --pid --fork --kill-child sh -c 'mount -t tmpfs none /mnt; cp subject /mnt/in; exec /mnt/in serve'",
    "true",
  ],
])("a running program is traced from the file that it maps: %s", async ([, script = "", change = ""]) => {
  const subject = start("sh", "-c", script);
  const ask = asker(subject);
  await ask();
  shell(folder, change);
  const pid = Number(fs.readFileSync(`/proc/${subject.pid}/task/${subject.pid}/children`, "utf8")) || subject.pid;
  const traced = startSonde("tick", "-p", `${pid}`, "--stack", "--if", 'item->name == "thing"');
  await traced.attached();
  await ask();
  subject.stdin.end();
  expect(await traced.ended).toBe(0);
  expect(traced.records()).toMatchObject([{ count: 1 }, { hits: 1, lost: 0 }]);
  expect(traced.records()[0].stack.slice(0, 2)).toMatchObject([{ function: "tick" }, { function: "serve" }]);
});

test("after kill -9 the command runs on unprobed, and no definition stays", async () => {
  const traced = startSonde("tick", "--", "./subject", "serve");
  const ask = asker(traced.child);
  expect(await ask()).toBe("probed");
  const { group } = janitorOf(traced.child.pid);
  const command = Number(fs.readFileSync(`/proc/${traced.child.pid}/task/${traced.child.pid}/children`, "utf8"));
  // Node closes a dead child's input, so keep the command's open.
  const pipe = traced.child.stdin;
  Object.assign(traced.child, { stdin: null });
  traced.child.kill("SIGKILL");
  await expect.poll(() => isDefined(group)).toBe(false);
  expect(fs.existsSync(`/proc/${command}`)).toBe(true);
  Object.assign(traced.child, { stdin: pipe });
  expect(await ask()).toBe("clean");
  pipe.end();
});

test("sonde works in its own pid and time namespaces, on a command in deeper ones", () => {
  const inner = ["unshare", "--pid", "--fork", "sh", "-c", "./subject descend; true"];
  const outer = ["unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic", "90000000"];
  // Whatever runs first in a pid namespace takes the janitor with it when it ends.
  const script = [
    "sh",
    "-c",
    '"$@" && sleep 1',
    "sh",
    process.execPath,
    SONDE,
    "trace",
    ...KERNEL,
    "-x",
    "subject",
    "tick",
  ];
  const result = run(folder, [...outer, ...script, "--", ...inner]);
  expect(summaryOf(result)).toMatchObject({ hits: 1, lost: 0 });
  const [hit] = jsonLines(result.stdout);
  expect(hit.pid).toBe(hit.tid);
  expect(hit.pid).toSatisfy((pid: number) => pid > 4 && pid < 100);
  expect(Number.parseFloat(hit.time)).toBeGreaterThan(90_000_000e9);
});

test("a target that ends or execs while sonde attaches ends the run cleanly", async () => {
  for (const delay of ["0.05", "0.1", "0.15", "0.2", "0.3"]) {
    const script = `sh -c 'sleep ${delay}; exec ./subject descend' & exec "$@" -p $!`;
    const result = run(folder, [
      "sh",
      "-c",
      script,
      "sh",
      process.execPath,
      SONDE,
      "count",
      ...KERNEL,
      "-x",
      "subject",
      "tick",
    ]);
    if (result.status === 0) expect(summaryOf(result).hits).toBeLessThanOrEqual(1);
    else expect([result.status, result.stderr]).toEqual([1, expect.stringMatching(/^sonde: .*process.*\n(.*\n)?$/)]);
  }
});

test("with too few descriptors, sonde says so and the command does not run", () => {
  const outcomes = [22, 24, 26, 28, 30, 32, 64].map((limit) => {
    const script = `ulimit -n ${limit}; exec "$@" -x subject tick -o /dev/null -- echo ran`;
    const { status, stdout, stderr } = run(folder, [
      "sh",
      "-c",
      script,
      "sh",
      process.execPath,
      SONDE,
      "count",
      ...KERNEL,
    ]);
    if (status === 0) return stdout;
    expect([status, stdout, stderr]).toEqual([125, "", expect.stringMatching(/too many/i)]);
    expect(stderr).not.toMatch(/\n\s+at /);
    return "refused";
  });
  expect([outcomes[0], outcomes.at(-1)]).toEqual(["refused", "ran\n"]);
});

test("a user without privileges is told which are lacking", () => {
  const user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"];
  const result = run(folder, [...user, process.execPath, SONDE, "count", ...KERNEL, "tick", "--", "./subject", "tree"]);
  expect([result.status, result.stderr]).toEqual([125, expect.stringContaining("CAP_BPF and CAP_PERFMON")]);
});

/** Runs sonde in a mount namespace that `setUp` has changed. */
function withMounts(setUp: string, args: string[]) {
  return run(folder, [
    "unshare",
    "--mount",
    "sh",
    "-c",
    `${setUp} && exec "$@"`,
    "sh",
    process.execPath,
    SONDE,
    ...args,
  ]);
}

test("without BTF or a mounted tracefs, sites at the same place in their pages are still told apart", () => {
  shell(folder, `gcc -O2 -g -pthread -falign-functions=4096 -o aligned '${import.meta.dirname}/subject.c'`);
  const args = ["count", ...KERNEL, "tick", "descend", "--", "./aligned", "descend"];
  for (const result of [sonde(folder, args), withMounts("mount -t tmpfs none /sys/kernel", args)]) {
    expect(summaryOf(result).lost).toBe(0);
    expect(jsonLines(result.stdout).slice(0, -1)).toMatchObject([
      { event: "descend", count: 101 },
      { event: "tick", count: 1 },
    ]);
  }
});

test("without BTF, a thread-local variable is refused with that reason", () => {
  const result = withMounts("mount -t tmpfs none /sys/kernel", [
    "trace",
    ...KERNEL,
    "tick visits",
    "--",
    "./subject",
    "descend",
  ]);
  expect([result.status, result.stderr]).toEqual([125, expect.stringContaining("need a kernel with BTF")]);
});

test("CAP_BPF and CAP_PERFMON are enough for a running process, and a command is refused for want of tracefs", () => {
  const capabilities = [
    "setpriv",
    "--reuid=65534",
    "--inh-caps=+bpf,+perfmon",
    "--ambient-caps=+bpf,+perfmon",
    "sh",
    "-c",
  ];
  const copy = sondeForAnyone();
  const sondeAs = (script: string) =>
    run(folder, [...capabilities, script, "sh", ...copy, "count", ...KERNEL, "-x", "subject", "tick"]);
  const attached = sondeAs(
    'while echo; do sleep 0.05; done | ./subject serve >/dev/null & "$@" --max-hits 3 -p $!; kill $!',
  );
  expect(summaryOf(attached), attached.stderr).toMatchObject({ hits: 3, lost: 0 });
  const started = sondeAs('"$@" -- ./subject tree');
  expect([started.status, started.stderr]).toEqual([125, expect.stringContaining("tracefs")]);
});
