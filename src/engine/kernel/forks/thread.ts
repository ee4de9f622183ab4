/** The fork guard's thread: gives each waiting task a perf event of its own, and lets it go on. */
import fs from "node:fs";
import { parentPort, workerData } from "node:worker_threads";
import { fillMap } from "../../../linux/bpf.ts";
import { BpfRing } from "../../../linux/bpf-ring.ts";
import { DUMMY_EVENT, openPerfEvent } from "../../../linux/perf-event.ts";
import { words } from "../../../linux/struct.ts";
import { SystemError } from "../../../linux/syscall.ts";
import { Request, type Setting } from "./protocol.ts";

const FEWEST_TO_PRUNE = 64;

const { root, members, ring, late }: Setting = workerData;
const events = new Map<number, number>();
let pruneAt = FEWEST_TO_PRUNE;

function forget(tid: number): void {
  const event = events.get(tid);
  if (events.delete(tid)) fs.closeSync(event!);
}

function open(pid: number): void {
  try {
    const event = openPerfEvent({ ...DUMMY_EVENT, pid, flags: ["disabled"] });
    forget(pid);
    events.set(pid, event);
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
    if (error.code !== "ESRCH") Atomics.add(late, 0, 1);
  }
  if (events.size < pruneAt) return;
  for (const tid of events.keys()) if (!fs.existsSync(`/proc/${tid}`)) forget(tid);
  pruneAt = FEWEST_TO_PRUNE + 2 * events.size;
}

function answer(request: Buffer): void {
  const tid = request.readInt32LE(Request.thread);
  if (!request[Request.late]) {
    open(tid);
    fillMap(members, request.subarray(Request.task, Request.task + 8), words([1]));
    return;
  }
  // The first task has events that are not inherited already.
  if (tid !== root) Atomics.add(late, 0, 1);
}

const requests = new BpfRing(ring, answer);
parentPort?.once("message", () => {
  requests[Symbol.dispose]();
  for (const tid of events.keys()) forget(tid);
});
parentPort?.postMessage("ready");
