/** The parts of a line about one hit that repeat from line to line, each made into bytes once. */
import type { Thread, Time } from "../model/records.ts";
import { escapeText } from "./escape.ts";
import { jsonMembers } from "./json.ts";
import { pad } from "./layout.ts";
import type { Output } from "./output.ts";

const SECOND = 1e9;
const COMM_WIDTH = 15;
const TID_WIDTH = 7;

/** Remembers what `make` gave for each object, for as long as the object lives. */
export function remembering<Key extends object, Made>(make: (key: Key) => Made): (key: Key) => Made {
  const known = new WeakMap<Key, Made>();
  let lastKey: Key | undefined;
  let last: Made | undefined;
  return (key) => {
    if (key !== lastKey) {
      last = known.get(key);
      if (last === undefined) {
        last = make(key);
        known.set(key, last);
      }
      lastKey = key;
    }
    return last!;
  };
}

/** The same by a format's index. A recording of perf's gains formats as it is read. */
export function perFormat<Made>(make: (format: number) => Made): (format: number) => Made {
  const known: (Made | undefined)[] = [];
  return (format) => {
    while (known.length <= format) known.push(undefined);
    known[format] ??= make(format);
    return known[format];
  };
}

/** Writes when and in which thread something happened. */
export type Stamp = (time: Time, thread: Thread) => void;

/** The value of `time`, the members of the thread, then `after`. The time may be too large for a double. */
export function jsonStamp(out: Output, origin: number, after: string): Stamp {
  const threadBytes = remembering(({ pid, tid, comm }: Thread) =>
    Buffer.from(`,${jsonMembers({ pid, tid, comm })}${after}`),
  );
  return (time, thread) => {
    const seconds = Math.floor(time / SECOND);
    if (origin + seconds > 0) {
      out.integer(origin + seconds);
      out.digits(time - seconds * SECOND, 9);
    } else out.integer(origin * SECOND + time);
    out.bytes(threadBytes(thread));
  };
}

/** Seconds of CLOCK_MONOTONIC, as perf and dmesg show them, then the thread's name and id. */
export function textStamp(out: Output, origin: number): Stamp {
  const [dim = "", normal = ""] = out.paint("dim", "|").split("|");
  const opening = Buffer.from(dim);
  const threadBytes = remembering(({ tid, comm }: Thread) =>
    Buffer.from(` ${pad(escapeText(comm), COMM_WIDTH, "right")} ${`${tid}`.padEnd(TID_WIDTH)}${normal} `),
  );
  return (time, thread) => {
    const seconds = Math.floor(time / SECOND);
    out.bytes(opening);
    out.integer(origin + seconds);
    out.byte(0x2e);
    out.digits((time - seconds * SECOND) / 1000, 6);
    out.bytes(threadBytes(thread));
  };
}
