/** `--to perfetto`: Trace Event JSON, with a span for each call and an instant for each other hit. */

import type { Notes } from "../../model/decode.ts";
import type { HitBatch, Stack, StreamHeader, Thread, Time } from "../../model/records.ts";
import { Literal } from "../bytes.ts";
import type { Call } from "../calls/call.ts";
import { type CallListener, CallPairing } from "../calls/pairing.ts";
import { FieldWriter } from "../fields.ts";
import { jsonMembers, toJson } from "../json.ts";
import { perFormat, remembering } from "../lines.ts";
import type { Output } from "../output.ts";
import { plain } from "../terminal.ts";
import { stackLines } from "../values.ts";
import type { Exporter } from "./exporter.ts";

const SECOND = 1e9;
const CLOSING_BRACE = 0x7d;

/** Goroutines move between threads, so each is shown as a thread, with an id that Linux never gives. */
const FIRST_GOROUTINE_ID = 10_000_000;

export function perfettoExporter(header: StreamHeader, out: Output): Exporter {
  const { formats, origin } = header;
  const event = (members: object): Literal => new Literal(`,\n{${jsonMembers(members)}`);
  const names = new Map<string, string>();
  const nameOnce = (kind: string, pid: number, tid: number, name: string): void => {
    if (names.get(`${kind} ${tid}`) === name) return;
    // The first event of all is a name, and has no comma before it.
    out.text(`${names.size > 0 ? "," : ""}\n${toJson({ ph: "M", name: kind, pid, tid, args: { name } })}`);
    names.set(`${kind} ${tid}`, name);
  };
  const trackBytes = remembering(({ pid, tid, comm }: Thread) => {
    if (pid === tid || !names.has(`process_name ${pid}`)) nameOnce("process_name", pid, pid, comm);
    nameOnce("thread_name", pid, tid, comm);
    return new Literal(`,"pid":${pid},"tid":${tid},"ts":`);
  });
  const goroutines = new Map<number, Thread>();
  const trackOf = ({ lane, thread }: Call<never>): Thread => {
    if (lane >= 0) return thread;
    trackBytes(thread);
    const number = goroutines.size + 1;
    if (!goroutines.has(lane))
      goroutines.set(lane, { pid: thread.pid, tid: FIRST_GOROUTINE_ID + number, comm: `goroutine ${number}` });
    return goroutines.get(lane)!;
  };
  const headsOf = remembering(({ name, event: cat }: Call<never>["role"]) => ({
    begin: event({ ph: "B", name, cat }),
    end: event({ ph: "E", name, cat }),
    late: event({ ph: "i", s: "t", name: `${name} returns`, cat }),
  }));
  const instantOf = perFormat((index) =>
    event({ ph: "i", s: "t", name: formats[index]!.event, cat: formats[index]!.event }),
  );
  const fieldsOf = perFormat((index) => FieldWriter.json(formats[index]!.fields));
  const stackMember = remembering((stack: Stack) => `"(stack)":${toJson(stackLines(stack, plain).join("\n"))}`);
  const notesBytes = remembering(
    ({ absent, truncated }: Notes) => new Literal(`,${jsonMembers({ "(absent)": absent, "(truncated)": truncated })}`),
  );
  const argumentsLabel = new Literal(',"args":{');

  /** Writes an event up to the inside of its `args`. Times are microseconds. */
  const begin = (head: Literal, thread: Thread, time: Time): void => {
    const track = trackBytes(thread);
    const seconds = Math.floor(time / SECOND);
    const nanoseconds = time - seconds * SECOND;
    out.put(head);
    out.put(track);
    out.integer((origin + seconds) * 1e6 + Math.floor(nanoseconds / 1000));
    out.byte(0x2e);
    out.digits(nanoseconds % 1000, 3);
    out.put(argumentsLabel);
  };
  const end = (): void => {
    out.byte(CLOSING_BRACE);
    out.byte(CLOSING_BRACE);
    out.flushIfFull();
  };
  /** Names in brackets cannot be those of values. */
  const writeValues = ({ format, data, offset, size, stacks }: HitBatch, hit: number, duration?: number): void => {
    const start = out.at;
    const notes = fieldsOf(format[hit]!).write(out, data, offset[hit]!, size[hit]!);
    if (stacks?.[hit]) out.text(`${out.at > start ? "," : ""}${stackMember(stacks[hit])}`);
    if (notes) out.put(notesBytes(notes));
    if (duration !== undefined) out.text(`${out.at > start ? "," : ""}"(duration)":${duration}`);
  };

  const listener: CallListener<never> = {
    enter(call, batch, hit) {
      begin(headsOf(call.role).begin, trackOf(call), call.start);
      if (call.role.kind === "entry") writeValues(batch, hit);
      end();
    },
    leave(call, duration, batch, hit) {
      // Its span ended when its thread switched to another stack.
      const { late, end: head } = headsOf(call.role);
      begin(call.parked ? late : head, trackOf(call), pairing.now);
      writeValues(batch, hit, call.parked ? duration : undefined);
      end();
    },
    unwind(call) {
      begin(headsOf(call.role).end, trackOf(call), pairing.now);
      out.text('"(unfinished)":true');
      end();
    },
    point(_, batch, hit) {
      begin(instantOf(batch.format[hit]!), batch.threads[batch.thread[hit]!]!, pairing.now);
      writeValues(batch, hit);
      end();
    },
  };
  const pairing = new CallPairing(header, listener);
  out.text('{"displayTimeUnit":"ns","traceEvents":[');
  return {
    take: (batch) => pairing.take(batch),
    finish(summary) {
      pairing.finish();
      const { host, command, probes } = header;
      out.line(`\n],"otherData":${toJson({ host, command, probes, ...summary, type: undefined })}}`);
    },
  };
}
