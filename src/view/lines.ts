/** The parts of a line about one hit that repeat from line to line, each made into bytes once. */

import type { Thread, Time } from "../model/records.ts";
import { Literal } from "./bytes.ts";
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
    const made = known[format];
    if (made !== undefined) return made;
    while (known.length <= format) known.push(undefined);
    known[format] = make(format);
    return known[format];
  };
}

/** Writes when and in which thread something happened. */
export class Stamp {
  /** The second that `prefix` is for. */
  private from = NaN;
  private prefix = new Literal("");
  private readonly suffixOf: (thread: Thread) => Literal;

  private constructor(
    private readonly out: Output,
    private readonly json: boolean,
    private readonly secondsText: (seconds: number) => string,
    threadText: (thread: Thread) => string,
  ) {
    this.suffixOf = remembering((thread) => new Literal(threadText(thread)));
  }

  /** The value of `time`, which may be too large for a double, the members of the thread, then `after`. */
  static json(out: Output, origin: number, after: string): Stamp {
    const members = ({ pid, tid, comm }: Thread) => `,${jsonMembers({ pid, tid, comm })}${after}`;
    return new Stamp(out, true, (seconds) => `${origin + seconds || ""}`, members);
  }

  /** Seconds of CLOCK_MONOTONIC, as perf and dmesg show them, then the thread's name and id. */
  static text(out: Output, origin: number): Stamp {
    const [dim = "", normal = ""] = out.paint("dim", "|").split("|");
    const name = ({ tid, comm }: Thread) =>
      ` ${pad(escapeText(comm), COMM_WIDTH, "right")} ${`${tid}`.padEnd(TID_WIDTH)}${normal} `;
    return new Stamp(out, false, (seconds) => `${dim}${origin + seconds}.`, name);
  }

  write(time: Time, thread: Thread): void {
    const { out } = this;
    if (!(time >= this.from && time < this.from + SECOND)) {
      const seconds = Math.floor(time / SECOND);
      this.from = seconds * SECOND;
      this.prefix = new Literal(this.secondsText(seconds));
    }
    const nanoseconds = (time - this.from) | 0;
    out.put(this.prefix);
    if (this.prefix.length === 0) out.integer(nanoseconds);
    else out.digits(this.json ? nanoseconds : (nanoseconds / 1000) | 0, this.json ? 9 : 6);
    out.put(this.suffixOf(thread));
  }
}
