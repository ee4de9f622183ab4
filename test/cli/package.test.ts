import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { AS_NOBODY, jsonLines, ROOT, run, scratch, shell, sonde, sondeForAnyone } from "../support/run.ts";

const INSTALL = "npm install --no-audit --no-fund --prefer-offline --loglevel error";
/** Milliseconds, for npm to fetch every development dependency and to build twice. */
const FETCHING = 600_000;

const SCRIPT = `import { counts, probe } from "sonde";
const starts = counts("starts");
probe("__libc_start_main", (hit) => starts.add(hit.comm));`;

const PROGRAM = `import { hits, startSession } from "sonde";
const session = await startSession({ probes: ["__libc_start_main n=$arg2:s32"], command: ["true", "a", "b"] });
for await (const hit of hits(session)) console.log(hit.values.n satisfies unknown);
await session.close();`;

function tryInstalled(folder: string, command: string) {
  const [count] = jsonLines(shell(folder, `${command} run script.ts --json -- true`));
  expect(count).toMatchObject({ key: ["true"], count: 1 });
}

test("the packed tarball works where it is installed, as a command and as a typed library", (context) => {
  needs(context, "npm");
  const folder = scratch({ "package.json": '{ "type": "module" }', "script.ts": SCRIPT, "program.ts": PROGRAM });
  // Packing would build again, under the feet of the other tests.
  const copy = `cp -r "${ROOT}"/{package.json,dist,examples} .; npm pkg delete scripts.prepare`;
  shell(scratch(), `${copy}; npm pack --loglevel error --pack-destination "${folder}"`);
  shell(folder, `${INSTALL} ./sonde-*.tgz; cp node_modules/sonde/examples/*.ts .`);
  tryInstalled(folder, "npx sonde");
  shell(folder, `"${ROOT}/node_modules/.bin/tsc" --strict --module nodenext --types node --outDir out *.ts`);
  expect(shell(folder, "node out/program.js")).toBe("3\n");
});

test("it installs from a git URL, and runs a script that is anywhere", { timeout: FETCHING }, (context) => {
  needs(context, "npm", "git", path.join(ROOT, ".git"));
  const [folder, elsewhere] = [scratch({ "package.json": "{}" }), scratch({ "script.ts": SCRIPT })];
  shell(folder, `${INSTALL} "git+file://${ROOT}"`, {}, FETCHING);
  tryInstalled(elsewhere, path.join(folder, "node_modules/.bin/sonde"));
});

test("the demo traces its program, or Node if there is no compiler", (context) => {
  needs(context, "cc");
  const demo = (env = {}) => run(ROOT, [process.execPath, "demo/run.mjs"], env);
  const { stdout, status } = demo();
  expect(status).toBe(0);
  // The README shows this output. Times and process ids differ from run to run.
  const shown = fs
    .readFileSync(path.join(ROOT, "README.md"), "utf8")
    .match(/order->id=.*|^ *[\d,]+ .*% .*discount.*/gm);
  expect(shown?.length).toBeGreaterThan(3);
  for (const line of shown!) expect(stdout).toContain(line);
  expect(demo({ PATH: "" })).toMatchObject({ status: 0, stdout: expect.stringContaining('path="/etc"') });
});

test("doctor tries the engines, and tells an ordinary user what to do", (context) => {
  needs(context, "root", "setpriv");
  const findings = (stdout: string) => Object.fromEntries(jsonLines(stdout).map((one) => [one.what, one]));
  const folder = scratch();
  expect(findings(sonde(folder, ["doctor", "--json"]).stdout)["kernel engine"].works).toBe(true);
  const { stdout, status } = run(folder, [...AS_NOBODY, ...sondeForAnyone(), "doctor", "--json"]);
  expect(status).toBe(0);
  expect(findings(stdout)).toMatchObject({
    "jump engine": { works: true },
    "kernel engine": { works: false, cause: expect.stringContaining("CAP_BPF"), next: expect.stringContaining("sudo") },
  });
});

test.for([
  ["darwin", "arm64"],
  ["linux", "arm64"],
])("on %s %s, a live command refuses in one line", ([platform, arch]) => {
  const pretence = `for (const [name, value] of Object.entries(${JSON.stringify({ platform, arch })})) Object.defineProperty(process, name, { value });`;
  const folder = scratch({ "pretend.cjs": pretence });
  const { stderr, status } = sonde(folder, ["count", "malloc", "--", "true"], {
    NODE_OPTIONS: "--require ./pretend.cjs",
    XDG_CACHE_HOME: folder,
  });
  expect([status, stderr]).toEqual([
    125,
    `sonde: live tracing needs Linux on x86-64, and this is ${platform} on ${arch}\n`,
  ]);
});
