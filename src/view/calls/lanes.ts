/**
 * Keeps the calls that have not returned. Each thread, or goroutine, has a lane: a chain of open calls.
 *
 * A call whose frame is no longer under the stack pointer was either unwound or is waiting on another stack, and
 * nothing tells which. So it is parked: its return finds it there and brings its callers back, and it is
 * unfinished once its frame is used again.
 */
import type { Call } from "./call.ts";
import type { Role } from "./roles.ts";

export interface LaneListener<Data> {
  /** The thread has left the call without a return. It may come back, if it has several stacks. */
  unwind?(call: Call<Data>): void;
  /** The call will never be seen to return. */
  abandon?(call: Call<Data>): void;
}

export interface Lane<Data> {
  /** A thread's id, or a negative number for each goroutine. */
  readonly key: number;
  /** Whose frames these are: a process's, or a goroutine's. */
  readonly space: number;
  top: Call<Data> | undefined;
}

const FEWEST_SWEPT = 1024;
/** No exit is reported, so past this many busy lanes, or parked calls, the oldest are given up. */
export const OPEN_LIMIT = 65_536;

export class Lanes<Data> {
  /** Whether a call was given up only for its age. */
  forgot = false;
  private readonly lanes = new Map<number, Lane<Data>>();
  private sweepAt = FEWEST_SWEPT;
  /** Several calls share a key only round a cycle of tail calls. The innermost is first. */
  private readonly parked = new Map<string, Call<Data>[]>();

  constructor(private readonly listener: LaneListener<Data>) {}

  of(key: number, pid: number): Lane<Data> {
    const space = key < 0 ? key : pid;
    const known = this.lanes.get(key);
    if (known?.space === space) return known;
    // The id is now another process's.
    if (known) this.park(known, undefined);
    else if (this.lanes.size >= this.sweepAt) this.sweep();
    const lane: Lane<Data> = { key, space, top: undefined };
    this.lanes.set(key, lane);
    return lane;
  }

  /** Abandons every call that is still open. */
  finish(): void {
    for (const lane of this.lanes.values()) this.park(lane, undefined);
    for (const calls of this.parked.values()) this.abandon(calls);
  }

  /** Finds the caller of a call that begins, and parks what stands in its way. */
  callerOf(lane: Lane<Data>, role: Role, frame: number, caller: number): Call<Data> | undefined {
    let parent = lane.top;
    while (parent && !parent.encloses(role, frame, caller)) parent = parent.parent;
    if (parent !== lane.top) this.park(lane, parent);
    return parent;
  }

  /** Finds the call of a return that is not the innermost, and parks what stands in its way. */
  search(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
    let call = findOpen(lane, role, frame);
    if (call) this.park(lane, call);
    else if (!Number.isNaN(frame)) {
      if (!this.findParked(lane, role, frame)) this.parkElsewhere(lane, role, frame);
      call = this.findParked(lane, role, frame);
      if (call) this.park(lane, undefined);
    }
    return call?.open ? call : undefined;
  }

  /** Takes the calls below `kept` off the lane. */
  private park(lane: Lane<Data>, kept: Call<Data> | undefined): void {
    for (let call = lane.top; call && call !== kept; call = call.parent) {
      call.pinned = true;
      if (!call.open) continue;
      if (call.parent) call.parent.inner += call.inner - call.told;
      call.told = call.inner;
      if (call.parked) continue;
      this.listener.unwind?.(call);
      if (Number.isNaN(call.frame)) this.abandon([call]);
      else this.keep(keyOf(lane, call.role, call.frame), call);
    }
    if (kept) kept.pinned = true;
    lane.top = kept;
  }

  unpark(lane: Lane<Data>, call: Call<Data>): void {
    const key = keyOf(lane, call.role, call.frame);
    const calls = this.parked.get(key) ?? [];
    calls.splice(calls.indexOf(call), 1);
    if (calls.length === 0) this.parked.delete(key);
  }

  private keep(key: string, call: Call<Data>): void {
    call.parked = true;
    const others = this.parked.get(key) ?? [];
    if (others[0] && others[0].depth > call.depth && others[0].start >= call.start) {
      others.push(call);
      return;
    }
    this.abandon(others);
    this.parked.delete(key);
    if (this.parked.set(key, [call]).size <= OPEN_LIMIT + FEWEST_SWEPT) return;
    this.forgot = true;
    for (const [oldest, calls] of this.parked) {
      if (this.parked.size <= OPEN_LIMIT) break;
      this.abandon(calls);
      this.parked.delete(oldest);
    }
  }

  private sweep(): void {
    for (const lane of this.lanes.values()) if (!lane.top) this.lanes.delete(lane.key);
    if (this.lanes.size > OPEN_LIMIT) {
      const newestFirst = [...this.lanes.values()].sort((a, b) => b.top!.start - a.top!.start);
      for (const lane of newestFirst.slice(OPEN_LIMIT).reverse()) {
        this.park(lane, undefined);
        this.lanes.delete(lane.key);
      }
    }
    this.sweepAt = FEWEST_SWEPT + Math.ceil(1.25 * this.lanes.size);
  }

  private findParked(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
    return this.parked.size > 0 ? this.parked.get(keyOf(lane, role, frame))?.[0] : undefined;
  }

  /** A fiber may have come from a thread that has had no hit since. */
  private parkElsewhere({ space }: Lane<Data>, role: Role, frame: number): void {
    for (const other of this.lanes.values()) {
      const call = other.space === space ? findOpen(other, role, frame) : undefined;
      if (call) this.park(other, call.parent);
    }
  }

  private abandon(calls: readonly Call<Data>[]): void {
    for (const call of calls) {
      call.open = false;
      this.listener.abandon?.(call);
    }
  }
}

function keyOf(lane: Lane<unknown>, role: Role, frame: number): string {
  return `${lane.space} ${role.callee} ${frame}`;
}

function findOpen<Data>(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
  let call = lane.top;
  while (call && !call.matches(role, frame)) call = call.parent;
  return call;
}
