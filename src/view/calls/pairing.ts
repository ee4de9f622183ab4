/** Pairs entries with returns, and finds each call's caller. */
import { addressFromHalves } from "../../model/address.ts";
import { perColumns, wordsOf } from "../../model/columns.ts";
import type { HitBatch, StreamHeader, Thread, Time } from "../../model/records.ts";
import { formatCount } from "../../model/units.ts";
import { notice } from "../output.ts";
import { Call, NEAR } from "./call.ts";
import { type Lane, type LaneListener, Lanes, OPEN_LIMIT } from "./lanes.ts";
import { callRoles, type Role } from "./roles.ts";

export interface CallListener<Data> extends LaneListener<Data> {
  enter(call: Call<Data>, batch: HitBatch, hit: number): void;
  leave(call: Call<Data>, duration: number, batch: HitBatch, hit: number): void;
  /** A hit that is no part of a call, and the call that it happened in. */
  point?(within: Call<Data> | undefined, batch: HitBatch, hit: number): void;
}

/** Takes the hits from `from` on that are one thread's, up to `to` at most, and gives the next. */
type Loop = (batch: HitBatch, words: Int32Array, from: number, to: number) => number;

/** Hits that the loop takes at a call: a function that is called often is compiled sooner and better. */
const STRIDE = 256;

/** A goroutine and a pid fit in one number. Two goroutines would have to lie 256 GB apart to be confused. */
const GOROUTINE_MASK = 2 ** 30 - 1;
const PID_LIMIT = 2 ** 22;

export class CallPairing<Data> {
  readonly roleOf: (format: number) => Role;
  /** The time of the hit being taken, or of the last one. */
  now: Time = NaN;
  private readonly lanes: Lanes<Data>;
  private readonly roles: Role[] = [];
  private free: Call<Data> | undefined = undefined;
  private readonly loopOf = perColumns((batch) => this.loopOver(batch));
  private warned = false;

  constructor(
    private readonly header: StreamHeader,
    private readonly listener: CallListener<Data>,
  ) {
    this.roleOf = callRoles(header);
    this.lanes = new Lanes(listener);
  }

  take(batch: HitBatch): void {
    const { length } = batch;
    while (this.roles.length < this.header.formats.length) this.roles.push(this.roleOf(this.roles.length));
    const [loop, words] = [this.loopOf(batch), wordsOf(batch)];
    for (let hit = 0; hit < length; ) hit = loop(batch, words, hit, Math.min(length, hit + STRIDE));
  }

  /** Abandons every call that is still open. */
  finish(): void {
    this.lanes.finish();
  }

  private loopOver({ format, time, thread, offset }: HitBatch): Loop {
    const { listener, lanes, roles } = this;
    return (batch, words, from, to) => {
      const index = thread[from]!;
      const who = batch.threads[index]!;
      const { go } = roles[format[from]!]!;
      let lane = lanes.of(who.tid, who.pid);
      let hit = from;
      for (; hit < to && thread[hit] === index; hit++) {
        const role = roles[format[hit]!]!;
        if (role.go !== go) break;
        const at = offset[hit]!;
        let frame = NaN;
        if (role.frame >= 0) {
          const high = words[((at + role.frame) >>> 2) + 1]!;
          frame = words[(at + role.frame) >>> 2]! >>> 0;
          if (go) lane = lanes.of(-((high & GOROUTINE_MASK) * PID_LIMIT + who.pid), who.pid);
          else frame = addressFromHalves(frame, high);
        }
        const now = time[hit]!;
        this.now = now;
        if (role.kind === "entry") {
          const call = this.begin(lane, role, who, frame, role.caller < 0 ? 0 : words[(at + role.caller) >>> 2]!);
          call.start = now;
          listener.enter(call, batch, hit);
          continue;
        }
        const amount = (at + role.duration) >>> 2;
        const given = role.duration < 0 ? -1 : (words[amount + 1]! >>> 0) * 2 ** 32 + (words[amount]! >>> 0);
        let call = role.kind === "return" ? lane.top : undefined;
        if (call === undefined || !call.matches(role, frame)) call = this.find(lane, role, frame, given, batch, hit);
        if (call) {
          const duration = given < 0 ? Math.max(0, now - call.start) : given;
          this.end(lane, call, duration);
          listener.leave(call, duration, batch, hit);
        } else listener.point?.(lane.top, batch, hit);
      }
      return hit;
    };
  }

  /** The call that a hit ends, when that is not the innermost. One with a duration ends a call in any case. */
  private find(
    lane: Lane<Data>,
    role: Role,
    frame: number,
    duration: number,
    batch: HitBatch,
    hit: number,
  ): Call<Data> | undefined {
    const found = role.kind === "point" ? undefined : this.lanes.search(lane, role, frame);
    if (found || duration < 0) return found;
    if (this.lanes.forgot && !this.warned) {
      this.warned = true;
      notice(
        `sonde: over ${formatCount(OPEN_LIMIT)} calls were left open, so one that returned may also count as unfinished`,
      );
    }
    const call = this.begin(lane, role, batch.threads[batch.thread[hit]!]!, frame, 0);
    call.start = this.now - duration;
    call.pinned = true;
    this.listener.enter(call, batch, hit);
    return call;
  }

  private begin(lane: Lane<Data>, role: Role, thread: Thread, frame: number, caller: number): Call<Data> {
    const { top } = lane;
    const isPlain = top === undefined || (top.open && top.frame > frame && top.frame - frame <= NEAR);
    const parent = isPlain ? top : this.lanes.callerOf(lane, role, frame, caller);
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
    if (call.parked) this.lanes.unpark(lane, call);
    call.open = false;
    lane.top = parent;
    if (parent) parent.inner += duration - call.told;
    if (!call.pinned) {
      call.nextFree = this.free;
      this.free = call;
    } else if (parent) parent.pinned = true;
  }
}
