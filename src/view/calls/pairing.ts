/**
 * Pairs entries with returns, and finds each call's caller.
 *
 * Each thread, or goroutine, has a chain of open calls. A call whose frame is no longer under the stack
 * pointer was either unwound or is waiting on another stack, and nothing tells which. So it is parked: its
 * return finds it there and brings its callers back, and it is unfinished once its frame is used again.
 */
import { addressFromHalves } from "../../model/address.ts";
import type { HitBatch, StreamHeader, Thread, Time } from "../../model/records.ts";
import { Call } from "./call.ts";
import { callRoles, type Role } from "./roles.ts";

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
  now: Time = NaN;
  private readonly lanes = new Map<number, Lane<Data>>();
  private lane: Lane<Data> = { key: NaN, space: 0, top: undefined };
  private free: Call<Data> | undefined = undefined;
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
    const { length, format, time, thread, threads, offset, data } = batch;
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    const { listener, roleOf } = this;
    for (let hit = 0; hit < length; hit++) {
      const role = roleOf(format[hit]!);
      const at = offset[hit]!;
      const who = threads[thread[hit]!]!;
      let key = who.tid;
      let frame = NaN;
      if (role.frame >= 0) {
        const high = view.getUint32(at + role.frame + 4, true);
        frame = view.getUint32(at + role.frame, true);
        if (role.go) key = -((high & GOROUTINE_MASK) * PID_LIMIT + who.pid);
        else frame = addressFromHalves(frame, high);
      }
      const lane = key === this.lane.key ? this.lane : this.switchLane(key, who);
      const now = time[hit]!;
      this.now = now;
      if (role.kind === "entry") {
        const call = this.begin(lane, role, who, frame, role.caller < 0 ? 0 : view.getInt32(at + role.caller, true));
        call.start = now;
        listener.enter(call, batch, hit);
        continue;
      }
      const isTimed = role.duration >= 0;
      let duration = isTimed
        ? view.getUint32(at + role.duration + 4, true) * 2 ** 32 + view.getUint32(at + role.duration, true)
        : 0;
      let call =
        role.kind === "point" ? undefined : lane.top?.matches(role, frame) ? lane.top : this.search(lane, role, frame);
      if (!call && isTimed) {
        call = this.begin(lane, role, who, frame, 0);
        call.start = now - duration;
        call.pinned = true;
        listener.enter(call, batch, hit);
      }
      if (call) {
        if (!isTimed) duration = Math.max(0, now - call.start);
        this.end(lane, call, duration);
        listener.leave(call, duration, batch, hit);
      } else listener.point?.(lane.top, batch, hit);
    }
  }

  /** Abandons every call that is still open. */
  finish(): void {
    for (const lane of this.lanes.values()) this.park(lane, undefined);
    for (const calls of this.parked.values()) for (const call of calls) this.abandon(call);
  }

  private switchLane(key: number, { pid }: Thread): Lane<Data> {
    let lane = this.lanes.get(key);
    if (!lane) {
      if (this.lanes.size >= this.sweepAt) {
        for (const idle of this.lanes.values()) if (!idle.top) this.lanes.delete(idle.key);
        this.sweepAt = FEWEST_LANES_SWEPT + 2 * this.lanes.size;
      }
      lane = { key, space: key < 0 ? key : pid, top: undefined };
      this.lanes.set(key, lane);
    }
    this.lane = lane;
    return lane;
  }

  private begin(lane: Lane<Data>, role: Role, thread: Thread, frame: number, caller: number): Call<Data> {
    let parent = lane.top;
    while (parent && !parent.encloses(role, frame, caller)) parent = parent.parent;
    if (parent !== lane.top) this.park(lane, parent);
    const call = this.free ?? new Call<Data>(role, thread);
    this.free = call.nextFree;
    call.nextFree = undefined;
    call.role = role;
    call.thread = thread;
    call.data = undefined;
    call.parent = parent;
    call.depth = parent ? parent.depth + 1 : 0;
    call.lane = lane.key;
    call.frame = frame;
    call.caller = caller;
    call.open = true;
    call.inner = 0;
    call.told = 0;
    lane.top = call;
    return call;
  }

  private end(lane: Lane<Data>, call: Call<Data>, duration: number): void {
    const { parent } = call;
    if (call.parked) this.unpark(lane, call);
    call.open = false;
    lane.top = parent;
    if (parent) parent.inner += duration - call.told;
    if (!call.pinned) {
      call.nextFree = this.free;
      this.free = call;
    } else if (parent) parent.pinned = true;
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
      call.pinned = true;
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
    if (kept) kept.pinned = true;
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

function keyOf(lane: Lane<unknown>, role: Role, frame: number): string {
  return `${lane.space} ${role.callee} ${frame}`;
}

function findOpen<Data>(lane: Lane<Data>, role: Role, frame: number): Call<Data> | undefined {
  let call = lane.top;
  while (call && !call.matches(role, frame)) call = call.parent;
  return call;
}
