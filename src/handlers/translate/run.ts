/** One pass over a handler for one kind of site: the code so far, and what all passes share. */

import type { Node } from "acorn";
import type { Hit } from "../../compile/hit.ts";
import type { Code, Variable } from "../../compile/ir/code.ts";
import type { Label } from "../../compile/ir/statements.ts";
import { add, gtu, not, sub, word } from "../../compile/ir/words.ts";
import { countAt } from "../../compile/memory/counters.ts";
import { alignUp } from "../../model/address.ts";
import type { Expr } from "../../model/expression.ts";
import type { Site } from "../../model/plan.ts";
import type { Read } from "../../model/request.ts";
import type { Functions, Source } from "../script/functions.ts";
import type { Script } from "../script/script.ts";
import { COUNTERS, type Ledger, SURPLUS } from "../state/ledger.ts";
import type { Form } from "../values/cells.ts";
import type { Arithmetic } from "../values/integers.ts";
import type { Strings } from "../values/strings.ts";
import { refuse } from "../values/value.ts";

export interface Place {
  readonly source: Source;
  readonly node: Node;
}

/** What a first pass, in which every variable is absent, learns about a handler. */
export interface Findings {
  /** By name. */
  readonly reads: Map<string, { readonly read: Read; readonly place: Place }>;
  /** Questions about a site whose answers are constants in the code. */
  readonly facts: Map<string, (site: Site) => number>;
}

export interface Setting {
  readonly script: Script;
  readonly functions: Functions;
  readonly strings: Strings;
  readonly ledger: Ledger;
  readonly findings: Findings;
  /** By table and position in its key: how text is given there, in any handler. */
  readonly keySpellings: Map<string, string>;
}

/** Links count from the start of the room, in 16 bits. */
const ROOM_LIMIT = 60 * 1024;
const LIMITS = { steps: 20_000, depth: 200 } as const;

export class Run implements Arithmetic {
  readonly code: Code;
  /** What is being translated, innermost last. After a refusal it says where. */
  readonly places: Place[] = [];
  /** Tells apart the places of a helper that is called from several. */
  trail = "";
  /** How often the loops around this point may go round, multiplied. */
  rounds = 1;
  roomUsed = 0;
  emits = false;
  /** A form has grown, so code that was written before may not fit it. */
  unsettled = false;
  private steps = 0;
  private actions = 0;
  private stopsLate = false;
  private readonly acted: Variable;
  private readonly trouble: Variable;
  private readonly clock: Variable;
  private stopped: Label = -1;

  /** @param room for copies of text; it is as large as the pass before found that it must be */
  constructor(
    readonly hit: Hit,
    readonly setting: Setting,
    readonly forms: Map<string, Form>,
    readonly room: Expr,
  ) {
    this.code = hit.code;
    this.acted = this.code.mutable(0);
    this.trouble = this.code.mutable(0);
    this.clock = this.code.mutable(0);
  }

  get place(): Place {
    return this.places.at(-1)!;
  }

  at<Result>(source: Source, node: Node, translate: () => Result): Result {
    this.places.push({ source, node });
    if (++this.steps > LIMITS.steps) {
      refuse(
        `the handler has more than ${LIMITS.steps} parts, with each call of a helper written out`,
        "Make it smaller.",
      );
    }
    if (this.places.length > LIMITS.depth) refuse(`this is nested more than ${LIMITS.depth} deep`, "Break it up.");
    const result = translate();
    this.places.pop();
    return result;
  }

  /** Writes the handler, then the accounts: a run that does several things is one hit. */
  whole(body: () => void): void {
    const { code, acted } = this;
    code.attempt(
      (stopped) => {
        this.stopped = stopped;
        body();
      },
      () => {
        this.count(this.trouble);
        code.set(acted, add(acted, 1));
      },
    );
    if (this.actions + Number(this.stopsLate) < 2) return;
    code.when(gtu(acted, 1), () => this.count(word(SURPLUS), sub(acted, 1)));
  }

  /** The clock is read where it is first asked for, so that a hit has one time. */
  time(): Expr {
    const { code, clock } = this;
    code.when(not(clock), () => code.set(clock, code.call("clock")));
    return code.let(clock);
  }

  count(counter: Expr, amount?: Expr): void {
    countAt(this.code, this.hit.layout, COUNTERS.name, counter, COUNTERS.length, amount);
  }

  /** Notes that something was emitted or added, or was to be. */
  act(): void {
    this.actions += this.rounds;
    this.code.set(this.acted, add(this.acted, 1));
  }

  /** Counts a loss, and goes on. */
  lose(reason: string): void {
    this.count(word(this.setting.ledger.troubleAt(this.place, reason)));
  }

  /** Ends this run of the handler as an exception would, and counts it as lost. */
  stop(reason: string): void {
    this.stopsLate ||= this.actions > 0;
    this.code.set(this.trouble, this.setting.ledger.troubleAt(this.place, `the handler stopped, since ${reason}`));
    this.code.jump(this.stopped);
  }

  stopIf(test: Expr | undefined, reason: string): void {
    if (test && (test.op !== "const" || test.value !== 0n)) this.code.when(test, () => this.stop(reason));
  }

  overflowIf(test: Expr): void {
    this.stopIf(test, "a number does not fit in 64 bits");
  }

  /** Gives an offset from `room`. */
  takeRoom(size: number): number {
    const offset = this.roomUsed;
    this.roomUsed += alignUp(size);
    if (this.roomUsed > ROOM_LIMIT) refuse("the handler keeps too many strings at once", "Use each where it is read.");
    return offset;
  }

  /** The answer for this kind of site. Sites share code only where their answers agree. */
  fact(question: string, answer: (site: Site) => number): number {
    this.setting.findings.facts.set(question, answer);
    return answer(this.hit.site);
  }
}
