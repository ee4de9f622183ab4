/** What the views do at each hit: send it, count it, or add its duration to a histogram. */
import type { Condition } from "../model/condition.ts";
import { record } from "./actions/record.ts";
import { stackNumber } from "./actions/stack.ts";
import { tally } from "./actions/tally.ts";
import { type Hit, type Job, SITE_EVENT } from "./hit.ts";
import type { Label } from "./ir/statements.ts";
import { geu, shared } from "./ir/words.ts";
import { countLost, countSite } from "./memory/counters.ts";
import { Control } from "./memory/layout.ts";
import { insist } from "./values/condition.ts";

export interface ViewJob {
  readonly collect: "hits" | "counts" | "latencies";
  readonly condition?: Condition | undefined;
  /** VALUEs that are among the probes' `needs`. */
  readonly by?: readonly string[] | undefined;
  readonly stack?: boolean | undefined;
  readonly maxHits?: number | undefined;
}

export function limitHits({ code }: Hit, most: number | undefined, skip: Label): void {
  if (most !== undefined) code.jumpIf(geu(code.fetchAdd(shared(Control.taken), 1), most), skip);
}

function keep(hit: Hit, { collect, by = [], stack: withStack }: ViewJob, lost: Label): void {
  const stack = withStack ? stackNumber(hit, lost) : undefined;
  const amount =
    collect === "latencies" && hit.duration ? ({ value: hit.duration, shows: "histogram" } as const) : undefined;
  if (collect === "hits") record(hit, { event: SITE_EVENT, values: hit.values, stack }, lost);
  else if (by.length === 0 && !stack && !amount) countSite(hit.code, hit.layout, "hits", hit.index);
  else tally(hit, { event: SITE_EVENT, key: by.map((text) => hit.value(text)), stack, amount }, lost);
}

export function viewJob(view: ViewJob): Job {
  return {
    sendsHits: view.collect === "hits",
    countsCalls: view.collect === "latencies",
    act(hit) {
      const { code } = hit;
      code.block((skip) => {
        if (view.condition) insist(hit, view.condition, true, skip);
        limitHits(hit, view.maxHits, skip);
        code.attempt(
          (lost) => keep(hit, view, lost),
          () => countLost(code),
        );
      });
    },
  };
}
