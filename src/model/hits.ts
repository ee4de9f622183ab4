/** Hits one by one, as plain objects with the fields that `--json` prints. */
import { formatAddress } from "./address.ts";
import { type DecodedValues, decodeValues, readAmount } from "./decode.ts";
import type { HitBatch, Stack, StreamHeader, Time } from "./records.ts";

export interface Hit extends DecodedValues {
  readonly event: string;
  readonly function: string | undefined;
  readonly file: string | undefined;
  readonly line: number | undefined;
  readonly address: string | undefined;
  /** Nanoseconds since `StreamHeader.origin`. */
  readonly time: Time;
  readonly pid: number;
  readonly tid: number;
  readonly comm: string;
  /** Of a return, in nanoseconds. */
  readonly duration: number | undefined;
  readonly stack: Stack | undefined;
}

/** The hits that it gives stay valid when the batch does not. */
export function hitReader({ formats }: StreamHeader): (batch: HitBatch, index: number) => Hit {
  const addresses: string[] = [];
  return (batch, index) => {
    const number = batch.format[index]!;
    const format = formats[number]!;
    const start = batch.offset[index]!;
    const { pid, tid, comm } = batch.threads[batch.thread[index]!]!;
    const { values, absent, truncated } = decodeValues(format.fields, batch.data, start, batch.size[index]!);
    if (format.address !== undefined) addresses[number] ??= formatAddress(format.address);
    return {
      event: format.event,
      function: format.function,
      file: format.file,
      line: format.line,
      address: addresses[number],
      time: batch.time[index]!,
      pid,
      tid,
      comm,
      values,
      absent,
      truncated,
      duration: format.duration === undefined ? undefined : readAmount(batch.data, start + format.duration),
      stack: batch.stacks?.[index],
    };
  };
}
