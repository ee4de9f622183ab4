/**
 * Tells whether an event is being recorded. The kernel checks that only when it comes to an event's last site. By
 * then it has removed the others, and for uprobes that frees what a recording still uses.
 */
import fs from "node:fs";
import { openPerfEvent } from "../../linux/perf-event.ts";
import { cString } from "../../linux/struct.ts";
import { addressOfBuffer, SystemError } from "../../linux/syscall.ts";
import { listTracefs, readTracefs } from "../../linux/tracefs.ts";
import type { Definition, EventPlace } from "./definition.ts";

const UPROBE_PMU = "/sys/bus/event_source/devices/uprobe/type";

/** An offset for a semaphore that lies past the end of any file, in the bits of `config` that hold one. */
const NO_SUCH_SEMAPHORE = 0xfffffffen << 32n;

/** Nothing lists perf's uprobes, but the kernel refuses a second one at a place if it names another semaphore. */
function isPlaced(place: EventPlace): boolean {
  if (place.kind !== "file" || !fs.existsSync(place.path) || place.offset > fs.statSync(place.path).size) return false;
  const path = cString(place.path);
  const uprobe = { type: Number(fs.readFileSync(UPROBE_PMU, "latin1")), config: NO_SUCH_SEMAPHORE };
  try {
    fs.closeSync(
      openPerfEvent({ ...uprobe, config1: addressOfBuffer(path), config2: place.offset, pid: 0, flags: ["disabled"] }),
    );
    return false;
  } catch (error) {
    if (!(error instanceof SystemError)) throw error;
    return error.code === "EINVAL";
  }
}

export function isBusy(sites: readonly Definition[]): boolean {
  const file = `events/${sites[0]?.group}/${sites[0]?.event}/enable`;
  const instances = ["", ...listTracefs("instances").map((name) => `instances/${name}/`)];
  const traced = instances.some((instance) => /[1*]/.test(readTracefs(instance + file) ?? ""));
  return traced || sites.every(({ place }) => isPlaced(place));
}
