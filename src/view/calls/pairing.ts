/**
 * Pairs entries with returns, and finds each call's caller.
 *
 * Each thread, or goroutine, has a chain of open calls. A call whose frame is no longer under the stack
 * pointer was either unwound or is waiting on another stack, and nothing tells which. So it is parked: its
 * return finds it there and brings its callers back, and it is unfinished once its frame is used again.
 */
import { readAmount, readInt32 } from "../../model/decode.ts";
import type { HitBatch, StreamHeader, Thread, Time } from "../../model/records.ts";
import { callRoles, type Role } from "./roles.ts";

export class Call<Data> {
  /** The listener's own. */
  data: Data | undefined = undefined;
  open = true;
  parked = false;
  /** Time spent in finished calls below it, and how much of that its caller has been told. */
  inner = 0;
  told = 0;
  readonly depth: number;

  constructor(
    /** That of a return if the entry was not recorded. */
    readonly role: Role,
    readonly start: Time,
    readonly thread: Thread,
    /** The thread's id, or a negative number for each goroutine. */
    readonly lane: number,
    readonly parent: Call<Data> | undefined,
    /** NaN where the recording has no frames. */
    readonly frame: number,
    readonly caller: number,
  ) {
    this.depth = parent ? parent.depth + 1 : 0;
  }
}

export interface CallListener<Data> {
  enter(call: Call<Data>, batch: HitBatch, hit: number): void;
  leave(call: Call<Data>, duration: number, batch: HitBatch, hit: number): void;
  /** The thread has left the call without a return. It may come back, if it has several stacks. */
  unwind?(call: Call<Data>): void;
  /** The call will never be seen to return. */
  abandon?(call: Call<Data>): void;
  /** A hit that is no part of a call, and the call that it happened in. */
  point?(within: Call<Data> | undefined, batch: HitBatch, hit: number): void;
}

interface Lane<Data> {
  readonly key: number;
  /** Whose frames these are: a process's, or a goroutine's. */
  readonly space: number;
  top: Call<Data> | undefined;
}

const FEWEST_LANES_SWEPT = 1024;

/** A goroutine and a pid fit in one number. Two goroutines would have to lie 256 GB apart to be confused. */
const GOROUTINE_MASK = 2 ** 30 - 1;
const PID_LIMIT = 2 ** 22;

export class CallPairing<Data> {
  readonly roleOf: (format: number) => Role;
  /** The time of the hit being taken, or of the last one. */
  now: Time = 0;
  private readonly lanes = new Map<number, Lane<Data>>();
  private lane: Lane<Data> = { key: NaN, space: 0, top: undefined };
  private sweepAt = FEWEST_LANES_SWEPT;
  /** Several calls share a key only round a cycle of tail calls. The innermost is first. */
  private readonly parked = new Map<string, Call<Data>[]>();

  constructor(
    header: StreamHeader,
    private readonly listener: CallListener<Data>,
  ) {
    this.roleOf = callRoles(header);
  }

  take(batch: HitBatch): void {
    for (let hit = 0; hit < batch.length; hit++) {
      const role = this.roleOf(batch.format[hit]!);
      const lane = this.laneOf(role, batch, hit);
      this.now = batch.time[hit]!;
      if (role.kind === "entry") lane.top = this.enter(lane, role, this.now, batch, hit);
      else if (role.kind === "return") this.leave(lane, role, batch, hit);
      else this.listener.point?.(lane.top, batch, hit);
    }
  }

  /** Abandons every call that is still open. */
  finish(): void {
    for (const lane of this.lanes.values()) this.park(lane, undefined);
    for (const calls of this.parked.values()) for (const call of calls) this.abandon(call);
  }

  private laneOf(role: Role, batch: HitBatch, hit: number): Lane<Data> {
    const { pid, tid } = batch.threads[batch.thread[hit]!]!;
    const isGoroutine = role.go && role.frame >= 0;
    const goroutine = isGoroutine ? readInt32(batch.data, batch.offset[hit]! + role.frame + 4) & GOROUTINE_MASK : 0;
    const key = isGoroutine ? -(goroutine * PID_LIMIT + pid) : tid;
    if (key === this.lane.key) return this.lane;
    let lane = this.lanes.get(key);
    if (!lane) {
      if (this.lanes.size >= this.sweepAt) {
        for (const idle of this.lanes.values()) if (!idle.top) this.lanes.delete(idle.key);
        this.sweepAt = FEWEST_LANES_SWEPT + 2 * this.lanes.size;
      }
      lane = { key, space: isGoroutine ? key : pid, top: undefined };
      this.lanes.set(key, lane);
    }
    this.lane = lane;
    return lane;
  }

  private enter(lane: Lane<Data>, role: Role, start: Time, batch: HitBatch, hit: number): Call<Data> {
    const frame = frameOf(role, batch, hit);
    const caller = role.caller < 0 ? 0 : readInt32(batch.data, batch.offset[hit]! + role.caller);
    let parent = lane.top;
    while (parent && !(parent.open && encloses(parent, role, frame, caller))) parent = parent.parent;
    if (parent !== lane.top) this.park(lane, parent);
    const call = new Call(role, start, batch.threads[batch.thread[hit]!]!, lane.key, parent, frame, caller);
    this.listener.enter(call, batch, hit);
    return call;
  }

  private leave(lane: Lane<Data>, role: Role, batch: HitBatch, hit: number): void {
    const frame = frameOf(role, batch, hit);
    const call = lane.top && matches(lane.top, role, frame) ? lane.top : this.search(lane, role, frame);
    if (call) this.close(lane, call, role, batch, hit);
    else if (role.duration < 0) this.listener.point?.(lane.top, batch, hit);
    else {
      const start = batch.time[hit]! - readAmount(batch.data, batch.offset[hit]! + role.duration);
      this.close(lane, this.enter(lane, role, start, batch, hit), role, batch, hit);
    }
  }

  private close(lane: Lane<Data>, call: Call<Data>, role: Role, batch: HitBatch, hit: number): void {
    const duration =
      role.duration < 0
        ? Math.max(0, this.now - call.start)
        : readAmount(batch.data, batch.offset[hit]! + role.duration);
    if (call.parked) this.unpark(lane, call);
    call.open = false;
    lane.top = call.parent;
    if (call.parent) call.parent.inner += duration - call.told;
    this.listener.leave(call, duration, batch, hit);
  }

  /** Finds the call of a return that is not the innermost, and parks what stands in its way. */
  private search(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
    let call = findOpen(lane, role, frame);
    if (call) this.park(lane, call);
    else if (!Number.isNaN(frame)) {
      if (!this.findParked(lane, role, frame)) this.parkElsewhere(lane, role, frame);
      call = this.findParked(lane, role, frame);
      if (call) this.park(lane, undefined);
    }
    return call;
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

  /** Takes the calls below `kept` off the lane. */
  private park(lane: Lane<Data>, kept: Call<Data> | undefined): void {
    for (let call = lane.top; call && call !== kept; call = call.parent) {
      if (!call.open) continue;
      if (call.parent) call.parent.inner += call.inner - call.told;
      call.told = call.inner;
      if (call.parked) continue;
      this.listener.unwind?.(call);
      if (Number.isNaN(call.frame)) {
        this.abandon(call);
        continue;
      }
      call.parked = true;
      const key = keyOf(lane, call.role, call.frame);
      const others = this.parked.get(key) ?? [];
      if (others[0] && others[0].depth > call.depth && others[0].start >= call.start) others.push(call);
      else {
        for (const older of others) this.abandon(older);
        this.parked.set(key, [call]);
      }
    }
    lane.top = kept;
  }

  private unpark(lane: Lane<Data>, call: Call<Data>): void {
    const key = keyOf(lane, call.role, call.frame);
    const calls = this.parked.get(key) ?? [];
    calls.splice(calls.indexOf(call), 1);
    if (calls.length === 0) this.parked.delete(key);
  }

  private abandon(call: Call<Data>): void {
    call.open = false;
    this.listener.abandon?.(call);
  }
}

function frameOf(role: Role, { data, offset }: HitBatch, hit: number): number {
  if (role.frame < 0) return NaN;
  return role.go ? readInt32(data, offset[hit]! + role.frame) >>> 0 : readAmount(data, offset[hit]! + role.frame);
}

function keyOf(lane: Lane<unknown>, role: Role, frame: number): string {
  return `${lane.space} ${role.callee} ${frame}`;
}

function matches(call: Call<unknown>, role: Role, frame: number): boolean {
  return call.role.callee === role.callee && call.open && (call.frame === frame || Number.isNaN(frame));
}

function findOpen<Data>(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
  let call = lane.top;
  while (call && !matches(call, role, frame)) call = call.parent;
  return call;
}

/** Whether an open call can be the caller of one that begins at `frame`. In its own frame, only by a jump. */
function encloses(call: Call<unknown>, role: Role, frame: number, caller: number): boolean {
  if (call.frame !== frame) return !(call.frame < frame);
  const { tail, callee } = call.role;
  return tail !== undefined && call.caller === caller && (callee !== role.callee || tail !== "direct");
}
