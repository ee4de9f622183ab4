/** Finds the thread that asks who it is, from the ids that it has in its own pid namespace. */
import { Syscall } from "../../../arch/x86/syscalls.ts";
import { readMaps, readProc, readStatus, threadsOf } from "../../../linux/proc.ts";
import type { Request } from "../shared.ts";
import { homesIn } from "./home.ts";
import { until } from "./stopping.ts";

const PATIENCE = 1000;

const innermostId = (tid: number): number => Number(readStatus(tid).get("NSpid")?.split(/\s+/).at(-1));

/** Namespaces reuse each other's numbers, but only one thread sleeps on the request's slot. */
function waitsOn(tid: number, slot: number): boolean {
  const [number, address] = readProc(tid, "syscall").split(" ").map(Number);
  return number === Syscall.futex && homesIn(readMaps(tid)).some(({ control }) => control + slot === address);
}

/** @param housed the processes that the request can have come from */
export async function translate(request: Request, housed: readonly number[]): Promise<Request> {
  const candidates = housed
    .filter((pid) => innermostId(pid) === request.pid)
    .flatMap((pid) =>
      threadsOf(pid).flatMap((tid) => (innermostId(tid) === request.tid ? { ...request, pid, tid } : [])),
    );
  if (candidates.length <= 1) return candidates[0] ?? request;
  return until(
    (waited) => candidates.find(({ tid }) => waitsOn(tid, request.slot)) ?? (waited > PATIENCE ? request : undefined),
  );
}
