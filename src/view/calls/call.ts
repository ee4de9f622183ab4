/** One call of a probed function, from its entry on. */
import type { Thread, Time } from "../../model/records.ts";
import type { Role } from "./roles.ts";

/** Eight times the usual limit of a stack. */
export const NEAR = 2 ** 26;

/**
 * Linux puts a program's first stack, and nothing else, at a random place in the top 16 GB of its addresses. Frames
 * that lie far apart there have an exec between them, or the reuse of a process id, which no record tells of.
 */
function areOfTwoPrograms(outer: number, inner: number): boolean {
  return outer - inner > NEAR && inner > 2 ** 47 - 2 ** 34 && outer < 2 ** 47;
}

/**
 * Once a call has ended, its object is used for another, unless it is `pinned`. Fields that hold large numbers
 * start as NaN, which has V8 store into them in place.
 */
export class Call<Data> {
  /** The listener's own. */
  data: Data | undefined = undefined;
  parent: Call<Data> | undefined = undefined;
  depth = 0;
  start: Time = NaN;
  /** The thread's id, or a negative number for each goroutine. */
  lane = NaN;
  /** NaN where the recording has no frames. */
  frame = NaN;
  caller = 0;
  open = true;
  parked = false;
  /** A call that is off its lane may still lead here. */
  pinned = false;
  /** Time spent in finished calls below it, and how much of that its caller has been told. */
  inner = NaN;
  told = NaN;
  /** The next of those that are free for use. */
  nextFree: Call<Data> | undefined = undefined;

  constructor(
    /** That of a return if the entry was not recorded. */
    public role: Role,
    public thread: Thread,
  ) {}

  /** Whether a return at `frame` ends this call. */
  matches(role: Role, frame: number): boolean {
    return this.role.callee === role.callee && this.open && (this.frame === frame || role.frame < 0);
  }

  /** Whether it can be the caller of a call that begins at `frame`. In its own frame, that takes a jump. */
  encloses(role: Role, frame: number, caller: number): boolean {
    if (this.frame !== frame) return this.open && !(this.frame < frame) && !areOfTwoPrograms(this.frame, frame);
    const { tail, callee } = this.role;
    return this.open && tail !== undefined && this.caller === caller && (callee !== role.callee || tail !== "direct");
  }
}
