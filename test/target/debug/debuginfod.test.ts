import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import { expect, type TestContext, test } from "vitest";
import { needs } from "../../support/needs.ts";
import { jsonLines, SONDE, scratch, shell } from "../../support/run.ts";

const ID = "ab".repeat(20);
const SOURCE = `__attribute__((noipa)) static int twice(int n) { return 2 * n; }
  int main(void) { __builtin_puts("ran"); return twice(21) - 42; }`;
const TRACE = ["trace", "--json", "-x", "app", "twice n", "--", "./app"];

type Answer = (response: http.ServerResponse, files: { right: Buffer; other: Buffer }) => void;

/** A stripped program, and a server on loopback for each answer. They have no other program's files. */
async function setUp(context: TestContext, ...answers: Answer[]) {
  needs(context, "gcc");
  const folder = scratch({ "app.c": SOURCE });
  shell(folder, `gcc -O2 -g -o right app.c -Wl,--build-id=0x${ID}; gcc -g -o other app.c; strip -o app right`);
  const files = { right: fs.readFileSync(`${folder}/right`), other: fs.readFileSync(`${folder}/other`) };
  const requests: http.IncomingMessage[] = [];
  const urls: string[] = [];
  for (const answer of answers) {
    const server = http.createServer((request, response) => {
      requests.push(request);
      if (request.url === `/buildid/${ID}/debuginfo`) answer(response, files);
      else response.writeHead(404).end();
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    context.onTestFinished(() => server.close().closeAllConnections());
    urls.push(`http://ann:p%40ss@127.0.0.1:${(server.address() as AddressInfo).port}/`);
  }
  const start = (words = TRACE, more = {}) => {
    const own = { DEBUGINFOD_URLS: urls.join(" "), DEBUGINFOD_CACHE_PATH: "", XDG_CACHE_HOME: folder, ...more };
    const child = spawn(process.execPath, [SONDE, ...words], { cwd: folder, env: { ...process.env, ...own } });
    context.onTestFinished(() => void child.kill("SIGKILL"));
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) child[name].on("data", (text) => (output[name] += text));
    const ended = once(child, "close").then(([status, signal]) => ({ ...output, status: status ?? signal }));
    const said = async (pattern: RegExp) => {
      while (!pattern.test(output.stderr)) await once(child.stderr, "data");
    };
    return { child, ended, said };
  };
  const cached = () => shell(folder, "find debuginfod_client -type f -printf '%P %s\\n'").trim();
  return { folder, files, requests, start, cached };
}

const serve: Answer = (response, { right }) => void response.end(right);
const values = ({ stdout }: { stdout: string }) => jsonLines(stdout.replace("ran\n", ""))[0].values;

test("a debug file is downloaded once, with progress, into the cache that gdb uses", async (context) => {
  let finish = () => {};
  const { files, requests, start, cached } = await setUp(context, (response, { right }) => {
    response.writeHead(200, { "content-length": right.length }).write(right.subarray(0, 100));
    finish = () => response.end(right.subarray(100));
  });
  const first = start();
  await first.said(/downloading the debug information of .*app: 0.0 of 0.0 MB/);
  finish();
  const [one, two] = [await first.ended, await start().ended];
  expect([values(one), values(two), cached()]).toEqual([{ n: 21 }, { n: 21 }, `${ID}/debuginfo ${files.right.length}`]);
  expect(one.stderr).toMatch(/from http:\/\/127.0.0.1/);
  expect(two.stderr).not.toMatch(/download/);
  expect(requests.map(({ headers }) => headers.authorization)).toEqual([`Basic ${btoa("ann:p@ss")}`]);
});

test("two runs at once both get the whole file", async (context) => {
  const waiting: http.ServerResponse[] = [];
  const { files, start, cached } = await setUp(context, (response, { right }) => {
    response.write(right.subarray(0, 100));
    if (waiting.push(response) === 2) for (const one of waiting) one.end(right.subarray(100));
  });
  const both = await Promise.all([start().ended, start().ended]);
  expect([...both.map(values), cached()]).toEqual([{ n: 21 }, { n: 21 }, `${ID}/debuginfo ${files.right.length}`]);
});

test("each failing server is explained, and the next is asked", async (context) => {
  const { files, start, cached } = await setUp(
    context,
    (response, { other }) => void response.end(other),
    (response) => void response.end("<html>Sign in</html>"),
    (response) => void response.writeHead(200, { "content-length": 999 }).write("cut", () => response.destroy()),
    (response) => void response.writeHead(503).end(),
    (response) => void response.end(Buffer.alloc(200_000)),
    serve,
  );
  const result = await start(TRACE, { DEBUGINFOD_MAXSIZE: "100000" }).ended;
  expect(result.stderr).toMatch(/build id does not match.*not an? .*ELF.*closed.*answered 503.*too large/s);
  expect([values(result), cached()]).toEqual([{ n: 21 }, `${ID}/debuginfo ${files.right.length}`]);
});

test("a miss is remembered, and a silent server is given up", async (context) => {
  const missing = await setUp(context, (response) => void response.writeHead(404).end());
  expect(await missing.start().ended).toMatchObject({ status: 125, stderr: expect.stringMatching(/not have it/) });
  expect(await missing.start().ended).toMatchObject({ status: 125, stdout: "" });
  expect([missing.requests.length, missing.cached()]).toEqual([1, `${ID}/debuginfo 0`]);
  const silent = await setUp(context, () => {});
  const { stderr } = await silent.start(TRACE, { DEBUGINFOD_TIMEOUT: "0.3" }).ended;
  expect([stderr, silent.cached()]).toEqual([expect.stringMatching(/the server does not answer/), ""]);
});

test.for([
  ["SIGINT", TRACE, 130],
  ["SIGTERM", TRACE, 143],
  ["SIGINT", ["list", "-x", "app"], "SIGINT"],
] as const)("%s ends a download, and %j with it", async ([signal, words, status], context) => {
  const { start, cached } = await setUp(context, (response) => void response.write("no end"), serve);
  const { child, ended, said } = start([...words]);
  await said(/ MB\n/);
  child.kill(signal);
  expect([await ended, cached()]).toMatchObject([{ status, stdout: "" }, ""]);
});

test("a signal that comes before a download keeps it from starting", async (context) => {
  const { folder, requests, start } = await setUp(context, () => {});
  const script = `import { probe } from "sonde";
    process.kill(process.pid, "SIGINT");
    probe("twice n", () => {});`;
  fs.writeFileSync(`${folder}/script.ts`, script);
  const ended = await start(["run", "script.ts", "--", "./app"], { DEBUGINFOD_TIMEOUT: "2" }).ended;
  expect([ended, requests]).toMatchObject([{ status: 130, stdout: "" }, []]);
});
