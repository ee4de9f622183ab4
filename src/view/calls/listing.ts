/** `sonde graph --calls`: each call by itself, with its arguments, result and duration. */

import { type DecodedValues, decodeValues, withNotes } from "../../model/decode.ts";
import { shortName } from "../../model/names.ts";
import type { HitBatch, StreamHeader } from "../../model/records.ts";
import { formatDuration } from "../../model/units.ts";
import { ByteWriter, Literal } from "../bytes.ts";
import { escapeText } from "../escape.ts";
import { FieldWriter } from "../fields.ts";
import { jsonMembers, toJson } from "../json.ts";
import { perFormat, remembering, Stamp } from "../lines.ts";
import type { Output } from "../output.ts";
import type { Call } from "./call.ts";
import type { CallListener } from "./pairing.ts";
import type { Role } from "./roles.ts";
import { type CallNode, CallTree, selfTime } from "./tree.ts";

const DURATION_WIDTH = 8;
const DEEPEST_INDENT = 60;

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

interface Entered {
  readonly node: CallNode;
  readonly decoded: DecodedValues;
}

/** A `call` record for each call, when it ends. */
export function jsonListing({ formats, origin }: StreamHeader, out: Output): Listing<Entered> {
  const tree = new CallTree();
  const stamp = Stamp.json(out, origin, ",");
  const headOf = remembering(
    (node: CallNode) => new Literal(`{"type":"call","path":${toJson(node.path())},"count":1,"time":`),
  );
  const decode = ({ format, data, offset, size }: HitBatch, hit: number) =>
    decodeValues(formats[format[hit]!]!.fields, data, offset[hit]!, size[hit]!);
  const print = (call: Call<Entered>, members: object): void => {
    out.put(headOf(call.data!.node));
    stamp.write(call.start, call.thread);
    out.line(`${jsonMembers(members)}}`);
  };
  return {
    settle() {},
    enter(call, batch, hit) {
      call.data = { node: tree.enter(call, call.parent?.data?.node), decoded: decode(batch, hit) };
    },
    leave(call, total, batch, hit) {
      print(call, { total, self: selfTime(call, total), ...joinValues(call.data!.decoded, decode(batch, hit)) });
    },
    abandon: (call) => print(call, { unfinished: 1, ...call.data!.decoded }),
  };
}

/** The values of both ends of a call. Where both have a name, the return's stands. */
function joinValues(entry: DecodedValues, exit: DecodedValues): DecodedValues {
  return { values: { ...entry.values, ...exit.values }, ...withNotes(withNotes(undefined, entry), exit) };
}
