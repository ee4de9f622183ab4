/** Which hits are entries and returns of the same function. */
import { SondeError } from "../../model/errors.ts";
import { entryEvent, type Format } from "../../model/payload.ts";
import type { StreamHeader } from "../../model/records.ts";
import { perFormat } from "../lines.ts";

export interface Role {
  /** An entry whose return is not probed, such as an inlined copy's, is a point. */
  readonly kind: "entry" | "return" | "point";
  /** The same for an entry and its returns. */
  readonly callee: number;
  /** The event that stands for the whole call, and the function's name. */
  readonly event: string;
  readonly name: string;
  /** Offsets in the payload, or -1. */
  readonly frame: number;
  readonly caller: number;
  readonly duration: number;
  /** Whether the function may leave by a jump. It is assumed to where nothing says otherwise. */
  readonly tail: Format["tail"];
  /** The high half of its frame is a goroutine. */
  readonly go: boolean;
}

/** What an entry and its return have in common, the most telling first. Only perf's returns lack a frame. */
function tiesOf(format: Format): string[] {
  const event = entryEvent(format);
  if (format.frame === undefined)
    return [`event ${event}`, ...(format.function ? [`function ${format.function}`] : [])];
  const site = `site ${format.object} ${format.address}`;
  return [`${site} ${event}`, site];
}

export function callRoles({ formats, objects = [] }: StreamHeader): (format: number) => Role {
  const first = { entry: new Map<string, Format>(), return: new Map<string, Format>() };
  const callees = new Map<string, number>();
  let seen = 0;

  const partnerOf = (format: Format): Format | undefined => {
    const others = first[format.kind === "return" ? "entry" : "return"];
    return tiesOf(format)
      .map((tie) => others.get(tie))
      .find(Boolean);
  };

  return perFormat((index) => {
    for (; seen < formats.length; seen++) {
      const { kind } = formats[seen]!;
      if (kind === "point") continue;
      for (const tie of tiesOf(formats[seen]!)) if (!first[kind].has(tie)) first[kind].set(tie, formats[seen]!);
    }
    const format = formats[index]!;
    const exit = format.kind === "entry" ? partnerOf(format) : format.kind === "return" ? format : undefined;
    const entry = exit && partnerOf(exit);
    // Of two probes on one entry, only one opens the call.
    const isCall = exit !== undefined && (format === exit || entry?.event === format.event);
    const tie = isCall ? tiesOf(exit)[0]! : "";
    if (!callees.has(tie)) callees.set(tie, callees.size);
    const event = entryEvent(isCall ? (entry ?? exit) : format);
    return {
      kind: isCall ? format.kind : "point",
      callee: callees.get(tie)!,
      event,
      name: format.function ?? entry?.function ?? event,
      frame: format.frame ?? -1,
      caller: format.caller ?? -1,
      duration: format.duration ?? -1,
      tail: format.caller === undefined ? (format.tail ?? "direct") : format.tail,
      go: objects.some((object) => "go" in object && object.name === format.object),
    };
  });
}

export function hasReturns({ formats }: StreamHeader): boolean {
  return formats.some((format) => format.kind === "return");
}

/** Refuses a recording in which no call has an end. */
export function requireReturns(header: StreamHeader): void {
  if (hasReturns(header)) return;
  throw new SondeError("the recording has no returns, so its calls have no duration", "Record it again with --calls.");
}
