/** Temporary tracefs events, for where the kernel has no link for many sites, or forks must be followed. */
import { Descriptors } from "../../linux/descriptor.ts";
import { libc, tryLibc } from "../../linux/libc.ts";
import { openPerfEvent, type PerfEventOptions, PerfType } from "../../linux/perf-event.ts";
import {
  appendTo,
  listTracefs,
  type ProbeKind,
  readEventId,
  readTracefs,
  TEMPORARY_GROUP,
  writeDefinitions,
} from "../../linux/tracefs.ts";
import { SondeError } from "../../model/errors.ts";
import { Janitor, SETTLE_SECONDS } from "./janitor.ts";

const Lock = { shared: 1, exclusive: 2, noWait: 4 } as const;

/**
 * Deletes what was left by a sonde that was killed along with its janitor. Each of the two holds a shared
 * lock on `dynamic_events` while it lives, so whoever gets the exclusive one knows all groups to be stale.
 */
function sweep(definitions: number): void {
  if (tryLibc("flock", definitions, Lock.exclusive | Lock.noWait) < 0) return;
  const stale = listTracefs("events").filter((group) => group.startsWith(TEMPORARY_GROUP));
  if (stale.length > 0) libc("usleep", 10 * SETTLE_SECONDS * 1e6);
  for (const line of stale.map((group) => Buffer.from(`-:${group}/\n`)))
    tryLibc("write", definitions, line, line.length);
}

export class TemporaryEvents {
  private readonly group = `${TEMPORARY_GROUP}${Math.random().toString(36).slice(2, 12)}`;
  private readonly opened = new Descriptors();
  private janitor?: Janitor;
  private count = 0;
  private hasKprobes = false;

  /** @param lasting where to keep the lock */
  constructor(private readonly lasting: Descriptors) {}

  /**
   * Defines one event with many sites, and gives its id.
   * @param verb `p`, or `r` and the number of calls that may be open
   */
  define(kind: ProbeKind, verb: string, places: readonly string[]): number {
    if (!this.janitor) {
      const definitions = this.lasting.keep(appendTo("dynamic_events"));
      sweep(definitions);
      libc("flock", definitions, Lock.shared);
      this.janitor = new Janitor(this.group, definitions);
    }
    this.hasKprobes ||= kind === "kprobe";
    // `kprobe_profile` names events without their group.
    const event = `${this.group}_${this.count++}`;
    writeDefinitions(
      kind,
      places.map((place) => `${verb}:${this.group}/${event} ${place}`),
    );
    const id = readEventId(this.group, event);
    if (id === undefined) throw new SondeError("something else deleted sonde's probes while it placed them");
    return id;
  }

  /** Opening an event is what places its probes. It stays disabled, since only its BPF program is wanted. */
  open(id: number, options: Omit<PerfEventOptions, "type" | "config">): number {
    const flags = ["disabled" as const, ...(options.flags ?? [])];
    return this.opened.keep(openPerfEvent({ ...options, flags, type: PerfType.tracepoint, config: id }));
  }

  /** Hits for which the kernel had no return probe free, or that came while it handled another. */
  missed(): number {
    const lines = (this.hasKprobes ? (readTracefs("kprobe_profile") ?? "") : "").matchAll(/^\s*(\S+)\s+\d+\s+(\d+)$/gm);
    return [...lines].reduce((sum, [, event, count]) => sum + (event?.startsWith(this.group) ? Number(count) : 0), 0);
  }

  /** Without `wait`, the kernel is left to finish by itself, unless that means code of its own. */
  async remove(wait: boolean): Promise<void> {
    await this.janitor?.dismiss(this.opened.take(), wait || this.hasKprobes);
  }
}
