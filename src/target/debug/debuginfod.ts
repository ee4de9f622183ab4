/** Downloads debug files from the servers in DEBUGINFOD_URLS, into the cache that gdb and elfutils share. */
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { Notify } from "../../model/request.ts";
import { cacheFolder } from "../cache.ts";
import { statFile } from "../files.ts";

/** For this long, as with elfutils, an empty file in the cache says that no server has the id. */
const MISS_MILLISECONDS = 600_000;
const SIZE_LIMIT = 2 ** 32;
const PROGRESS_MILLISECONDS = 2000;

/**
 * Debug information is opened in the middle of synchronous work, so a thread downloads while this one waits. It is
 * text because a bundle has no file to start a thread from.
 */
const DOWNLOADER = `
const { workerData: { url, partial, limit, port, state } } = require("node:worker_threads");
const fs = require("node:fs");
(async () => {
  const response = await fetch(url);
  if (!response.ok) return response.status === 404 ? "missing" : "the server answered " + response.status;
  state[2] = Number(response.headers.get("x-debuginfod-size") ?? response.headers.get("content-length")) / 1024;
  const file = fs.openSync(partial, "wx", 0o600);
  let size = 0;
  for await (const chunk of response.body) {
    if ((size += chunk.length) > limit) return "the file is too large";
    fs.writeFileSync(file, chunk);
    Atomics.store(state, 1, Math.ceil(size / 1024));
  }
  return "done";
})().catch((error) => String(error.cause?.message || error.message)).then((outcome) => {
  port.postMessage(outcome);
  Atomics.store(state, 0, 1);
  Atomics.notify(state, 0);
});`;
const State = { ended: 0, kilobytes: 1, totalKilobytes: 2 } as const;

/** Gives `done`, `missing`, or what went wrong. */
function fetchTo(url: string, partial: string, progress: (text: string) => void): string {
  const threads: typeof import("node:worker_threads") = require("node:worker_threads");
  const { port1, port2: port } = new threads.MessageChannel();
  const state = new Int32Array(new SharedArrayBuffer(12));
  const workerData = { url, partial, limit: Number(process.env.DEBUGINFOD_MAXSIZE) || SIZE_LIMIT, port, state };
  const worker = new threads.Worker(DOWNLOADER, { eval: true, workerData, transferList: [port], execArgv: [] });
  const patience = (Number(process.env.DEBUGINFOD_TIMEOUT) || 90) * 1000;
  const megabytes = (index: number): string => (Atomics.load(state, index) / 1024).toFixed(1);
  try {
    for (let seen = 0, idle = 0; Atomics.wait(state, State.ended, 0, PROGRESS_MILLISECONDS) === "timed-out"; ) {
      const now = Atomics.load(state, State.kilobytes);
      idle = now === seen ? idle + PROGRESS_MILLISECONDS : 0;
      seen = now;
      if (idle >= patience) return "the server does not answer";
      progress(
        `${megabytes(State.kilobytes)}${state[State.totalKilobytes] ? ` of ${megabytes(State.totalKilobytes)}` : ""} MB`,
      );
    }
    return threads.receiveMessageOnPort(port1)?.message;
  } finally {
    port1.close();
    void worker.terminate();
  }
}

function entryOf(id: string): string | undefined {
  const folder = process.env.DEBUGINFOD_CACHE_PATH || cacheFolder("debuginfod_client");
  return folder && path.join(folder, id, "debuginfo");
}

/** A file that was downloaded before, by sonde or another tool. */
export function downloadedPath(id: string): string | undefined {
  const file = entryOf(id);
  return file && statFile(file)?.size ? file : undefined;
}

/** Where to put a download: in the cache or, if that cannot be written, in a folder that goes when sonde does. */
function destination(id: string): string {
  try {
    const file = entryOf(id) ?? "";
    fs.mkdirSync(file && path.dirname(file), { recursive: true, mode: 0o700 });
    fs.accessSync(path.dirname(file), fs.constants.W_OK);
    return file;
  } catch {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-"));
    process.once("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
    return path.join(folder, "debuginfo");
  }
}

function noteMiss(file: string): void {
  try {
    fs.writeFileSync(file, "");
  } catch {
    // On a full disk, the next run asks again.
  }
}

/** A server that failed is not asked again in this run. */
const failed = new Set<string>();

/** Asks each server in turn, and gives the file's path. */
export function downloaded(id: string, name: string, notify: Notify | undefined): string | undefined {
  const servers = (process.env.DEBUGINFOD_URLS ?? "")
    .split(/\s+/)
    .filter((url) => /^https?:\/\//.test(url) && !failed.has(url));
  if (servers.length === 0 || id.length > 128) return undefined;
  const file = destination(id);
  const known = statFile(file);
  if (known?.size === 0 && Date.now() - known.mtimeMs < MISS_MILLISECONDS) return undefined;
  const partial = `${file}.${process.pid}`;
  const label = `downloading the debug information of ${name}`;
  for (const server of servers) {
    notify?.(`${label} from ${server.replace(/\/\/[^/]*@/, "//")}`);
    const outcome = fetchTo(`${server.replace(/\/+$/, "")}/buildid/${id}/debuginfo`, partial, (text) =>
      notify?.(`${label}: ${text}`),
    );
    if (outcome === "done") {
      fs.renameSync(partial, file);
      return file;
    }
    fs.rmSync(partial, { force: true });
    notify?.(`${label}: ${outcome === "missing" ? "the server does not have it" : outcome}`);
    if (outcome !== "missing") failed.add(server);
  }
  if (!known?.size && !servers.some((server) => failed.has(server))) noteMiss(file);
  return undefined;
}
