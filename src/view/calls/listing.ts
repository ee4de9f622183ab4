/** `sonde graph --calls`: each call by itself, with its arguments, result and duration. */

import type { Notes } from "../../model/decode.ts";
import { shortName } from "../../model/names.ts";
import type { StreamHeader } from "../../model/records.ts";
import { formatDuration } from "../../model/units.ts";
import { ByteWriter, Literal } from "../bytes.ts";
import { escapeText } from "../escape.ts";
import { FieldWriter, notesBytes } from "../fields.ts";
import { toJson } from "../json.ts";
import { perFormat, remembering, Stamp } from "../lines.ts";
import type { Output } from "../output.ts";
import type { Call } from "./call.ts";
import type { CallListener } from "./pairing.ts";
import type { Role } from "./roles.ts";
import { type CallNode, CallTree, selfTime } from "./tree.ts";

const DURATION_WIDTH = 8;
const DEEPEST_INDENT = 60;
const [COMMA, CLOSING_BRACE] = [0x2c, 0x7d];

/** `settle` prints what is being held back in case the next hit completes it. */
export type Listing<Data> = CallListener<Data> & { settle(): void };

/** A call in which nothing else is seen takes one line, and any other a line at each end. */
export function textListing({ formats }: StreamHeader, out: Output): Listing<never> {
  const { paint } = out;
  const fieldsOf = perFormat((index) => FieldWriter.text(formats[index]!.fields, paint, ", "));
  const resultOf = perFormat((index) => FieldWriter.result(formats[index]!.fields, paint));
  const shown = remembering((role: Role) => escapeText(shortName(role.name)));
  const nameOf = remembering((role: Role) => new Literal(`${paint("bold", shown(role))}(`));
  const opening = new ByteWriter();
  let held: Call<never> | undefined;

  const margin = (tid: number, depth: number, duration?: number): void => {
    const took = (duration === undefined ? "" : formatDuration(duration)).padStart(DURATION_WIDTH);
    const indent = "  ".repeat(Math.min(depth, DEEPEST_INDENT)) + (depth > DEEPEST_INDENT ? `[${depth}] ` : "");
    out.text(`${paint("yellow", took)} ${paint("dim", `${`${tid}`.padStart(7)} │`)} ${indent}`);
  };
  const settle = (): void => {
    if (!held) return;
    margin(held.thread.tid, held.depth);
    out.copy(opening.buffer, 0, opening.at);
    out.line(" {");
    held = undefined;
  };
  return {
    settle,
    enter(call, { format, data, offset, size }, hit) {
      settle();
      held = call;
      opening.at = 0;
      opening.put(nameOf(call.role));
      if (call.role.kind === "entry") fieldsOf(format[hit]!).write(opening, data, offset[hit]!, size[hit]!);
      opening.byte(0x29);
    },
    leave(call, duration, { format, data, offset, size, thread, threads }, hit) {
      const isWhole = held === call;
      if (!isWhole) settle();
      held = undefined;
      margin(threads[thread[hit]!]!.tid, call.depth, duration);
      if (isWhole) out.copy(opening.buffer, 0, opening.at);
      else out.text(`} ${paint("dim", shown(call.role))}`);
      resultOf(format[hit]!).write(out, data, offset[hit]!, size[hit]!);
      out.endLine();
    },
    unwind(call) {
      settle();
      margin(call.thread.tid, call.depth);
      out.line(`} ${paint("dim", shown(call.role))} ${paint("red", "has not returned")}`);
    },
    point(within, { format, data, offset, size, thread, threads }, hit) {
      settle();
      margin(threads[thread[hit]!]!.tid, within ? within.depth + 1 : 0);
      out.text(`${paint("dim", "•")} ${escapeText(formats[format[hit]!]!.event)} `);
      fieldsOf(format[hit]!).write(out, data, offset[hit]!, size[hit]!);
      out.endLine();
    },
  };
}

/** A call's values are printed when it ends, so its entry's payload is kept. */
interface Entered {
  readonly node: CallNode;
  readonly format: number;
  readonly payload: Buffer;
}

/** A `call` record for each call, when it ends. */
export function jsonListing({ formats, origin }: StreamHeader, out: Output): Listing<Entered> {
  const tree = new CallTree();
  const stamp = Stamp.json(out, origin, ",");
  const headOf = remembering(
    (node: CallNode) => new Literal(`{"type":"call","path":${toJson(node.path())},"count":1,"time":`),
  );
  const labels = { total: new Literal('"total":'), self: new Literal(',"self":'), values: new Literal(',"values":{') };
  const fieldsOf = perFormat((index) => FieldWriter.json(formats[index]!.fields));
  // Where both ends have a name, the return's value stands.
  const onlyAtEntry = perFormat((exit) => {
    const names = new Set(formats[exit]!.fields.map(({ name }) => name));
    return perFormat((entry) => FieldWriter.json(formats[entry]!.fields.filter(({ name }) => !names.has(name))));
  });
  const begin = (call: Call<Entered>): void => {
    out.put(headOf(call.data!.node));
    stamp.write(call.start, call.thread);
  };
  const end = (notes: Notes | undefined): void => {
    out.byte(CLOSING_BRACE);
    if (notes) out.put(notesBytes(notes));
    out.byte(CLOSING_BRACE);
    out.endLine();
  };
  return {
    settle() {},
    enter(call, { format, data, offset, size }, hit) {
      const payload = Buffer.allocUnsafe(size[hit]!);
      for (let at = 0, from = offset[hit]!; at < payload.length; at++) payload[at] = data[from + at]!;
      call.data = { node: tree.enter(call, call.parent?.data?.node), format: format[hit]!, payload };
    },
    leave(call, total, { format, data, offset, size }, hit) {
      const { format: entry, payload } = call.data!;
      begin(call);
      out.put(labels.total);
      out.integer(total);
      out.put(labels.self);
      out.integer(selfTime(call, total));
      out.put(labels.values);
      const start = out.at;
      const first = onlyAtEntry(format[hit]!)(entry).write(out, payload, 0, payload.length);
      if (out.at > start && formats[format[hit]!]!.fields.length > 0) out.byte(COMMA);
      end(fieldsOf(format[hit]!).write(out, data, offset[hit]!, size[hit]!, first));
    },
    abandon(call) {
      const { format, payload } = call.data!;
      begin(call);
      out.text('"unfinished":1');
      out.put(labels.values);
      end(fieldsOf(format).write(out, payload, 0, payload.length));
    },
  };
}
