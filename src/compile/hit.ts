/** A site being hit, as the code that acts on it sees it, and the records that such code sends. */
import type { Expr } from "../model/expression.ts";
import type { Field, Format } from "../model/payload.ts";
import type { Site } from "../model/plan.ts";
import type { Tally } from "../model/records.ts";
import type { Layout } from "./memory/layout.ts";
import type { Moment } from "./memory/ring.ts";
import type { Surroundings } from "./values/fetch.ts";
import type { Bound } from "./values/place.ts";

/** A kind of record that a site sends. `stack` is the offset of a stack's number. */
export type Message =
  | (Pick<Format, "fields" | "size" | "duration" | "frame" | "caller" | "event" | "listener"> & {
      readonly kind: "hit";
      readonly stack?: number;
    })
  | {
      readonly kind: "key";
      readonly event: string;
      readonly fields: readonly Field[];
      readonly size: number;
      readonly stack?: number;
      readonly amounts?: Tally["shows"];
    }
  | { readonly kind: "stack"; readonly size: number };

/** In a `Message`, stands for the event of whichever site sends it. */
export const SITE_EVENT = "";

export interface Hit extends Surroundings {
  readonly layout: Layout;
  /** One of the sites that share this code. They differ in their labels, but not in their values. */
  readonly site: Site;
  /** The index of the site that was hit. */
  readonly index: Expr;
  readonly inKernel: boolean;
  /** The address of the hook in the process. */
  readonly counter: Expr;
  /** For a return, and for the entry of a function whose return is probed too. */
  readonly call?: { readonly frame: Expr; readonly caller?: Expr };
  /** A reading of the clock that a duration uses, and that the hit's record should share. */
  readonly moment?: Moment;
  readonly values: readonly Bound[];
  /** One of `ProbeRequest.needs` or `reads`. */
  value(text: string): Bound;
  /** Gives the message's index among the site's. */
  declare(message: Message): number;
}

/** What to do at each hit. */
export interface Job {
  /** Hits become records, so a hook that times a call reads the clock as the rings need it. */
  readonly sendsHits: boolean;
  /** Count the calls that are entered and that return, to know how many are unfinished. */
  readonly countsCalls?: boolean;
  /** Sites share code only if this is the same for them, and their values are. */
  distinguish?(site: Site): string;
  act(hit: Hit): void;
}
