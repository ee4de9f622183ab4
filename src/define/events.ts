/** The names of events whose probes give none. */
import { formatAddress } from "../model/address.ts";
import type { Point } from "../model/probe.ts";
import { splitSignature } from "./functions/names.ts";
import type { Spot } from "./spot.ts";

/** `f`, `f_L12` or a marker's name. It has no `__return`. */
export function defaultEventName(point: Point, spot: Spot, glob: boolean): string {
  if (spot.marker) return spot.marker.name;
  if (point.kind !== "function") return spot.function ?? `abs_${formatAddress(spot.address).slice(2)}`;
  // What looked like a function with a line may have been a file.
  const isFile = spot.file?.endsWith(point.name) === true && point.name.includes(".");
  const name = glob || isFile ? (spot.function ?? point.name) : splitSignature(point.name).name;
  return point.at.kind === "line" && point.at.line > 0 && !isFile ? `${name}_L${point.at.line}` : name;
}

/** Keeps the events of different probes apart, as perf does: the second `f` is `f_1`. */
export class EventNames {
  private readonly taken: Set<string>;
  private readonly given = new Map<string, { readonly probe: number; readonly free: string }>();

  /** @param reserved the names that probes give themselves */
  constructor(reserved: Iterable<string>) {
    this.taken = new Set(reserved);
  }

  /** A probe gets the same answer each time that it asks for a name. Each of the suffixes is free to be put after it. */
  claim(probe: number, name: string, suffixes: readonly string[]): string {
    const last = this.given.get(name);
    if (last?.probe === probe) return last.free;
    let free = name;
    const isTaken = (base: string) => suffixes.some((suffix) => this.taken.has(base + suffix));
    for (let count = 1; isTaken(free); count++) free = `${name}_${count}`;
    for (const suffix of suffixes) this.taken.add(free + suffix);
    this.given.set(name, { probe, free });
    return free;
  }
}
