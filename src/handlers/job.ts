/** A script's handlers as probes to look up, and then as the job to run at their sites. */
import type { Hit, Job } from "../compile/hit.ts";
import { Code } from "../compile/ir/code.ts";
import { shared, word } from "../compile/ir/words.ts";
import { limitHits } from "../compile/jobs.ts";
import { countLost } from "../compile/memory/counters.ts";
import { Layout } from "../compile/memory/layout.ts";
import { withScratch } from "../compile/memory/scratch.ts";
import { SondeError } from "../model/errors.ts";
import type { Expr } from "../model/expression.ts";
import type { Plan, Site } from "../model/plan.ts";
import type { ProbeRequest } from "../model/request.ts";
import { absentType } from "../model/types.ts";
import { type Bundle, errorAt } from "./script/bundle.ts";
import { Functions, type Source } from "./script/functions.ts";
import type { Script } from "./script/script.ts";
import { Ledger } from "./state/ledger.ts";
import { inline } from "./translate/calls.ts";
import { type Place, Run, type Setting } from "./translate/run.ts";
import { Scope } from "./translate/scope.ts";
import type { Form } from "./values/cells.ts";
import { Strings } from "./values/strings.ts";
import { measured, nameOf } from "./values/variables.ts";
import { inOneWord } from "./values/words.ts";

interface Compilable extends Setting {
  readonly source: Source;
}

/** Forms only grow, and each variable can make the next one grow in the following pass. */
const REHEARSAL_LIMIT = 64;

/** With the innermost of the places that the user wrote. */
export function located(places: readonly Place[], cause: string, next?: string): SondeError {
  for (const { source, node } of places.toReversed()) {
    const position = source.positionOf(node);
    if (position) return errorAt(position, cause, next);
  }
  return new SondeError(cause, next);
}

function translate(handler: Compilable, hit: Hit, forms: Map<string, Form>, room: Expr): Run {
  const run = new Run(hit, handler, forms, room);
  const { source } = handler;
  try {
    run.whole(() => inline(run, source.node, new Scope(source), [{ kind: "hit" }], false));
  } catch (error) {
    throw error instanceof SondeError ? located(run.places, error.message, error.next) : error;
  }
  return run;
}

/** Translates for nothing, until the forms and the room are known. */
function rehearse(handler: Compilable, hit: Omit<Hit, "code" | "layout" | "declare">): Run {
  const forms = new Map<string, Form>();
  for (let pass = 0; pass < REHEARSAL_LIMIT; pass++) {
    let messages = 0;
    const aside = { code: new Code(), layout: new Layout(hit.traits, 1), declare: () => messages++ };
    // What these stand for is written into the real code.
    const run = translate(handler, { ...hit, ...aside, entry: () => word(0), moment: undefined }, forms, shared(0));
    if (!run.unsettled) return run;
  }
  throw located(
    [{ source: handler.source, node: handler.source.node }],
    "the handler has too many variables",
    "Make it smaller.",
  );
}

/** It has every label, so that each question about one is asked. */
const NOWHERE: Site = {
  event: "",
  function: "",
  file: "",
  line: 0,
  kind: "point",
  probe: 0,
  object: 0,
  address: 0,
  values: [],
  needed: [],
};

/** A hit at which every variable is absent goes every way through a handler that any other hit can. */
const UNKNOWN_HIT: Omit<Hit, "code" | "layout" | "declare"> = {
  traits: { floatRegisters: false, lazyMemory: true },
  site: NOWHERE,
  index: word(0),
  counter: word(0),
  inKernel: false,
  entrySeen: false,
  entry: () => word(0),
  values: [],
  value: (name) => inOneWord(name, absentType(""), word(0)),
};

export class Handlers {
  readonly probes: ProbeRequest[] = [];
  readonly ledger = new Ledger();
  private readonly strings = new Strings();
  /** By probe. */
  private readonly handlers: Compilable[] = [];
  private emits = false;

  /** @throws SondeError for whatever no types could make right */
  constructor(script: Script, bundle: Bundle) {
    const functions = new Functions(bundle);
    const common = { script, functions, strings: this.strings, ledger: this.ledger, keySpellings: new Map() };
    for (const { probes, body } of script.handlers) {
      const source = functions.open(body);
      if (!source)
        throw new SondeError(`the handler of ${probes[0]!.text} has no source`, "Write it as (hit) => { … }.");
      const findings = { reads: new Map(), facts: new Map() };
      const handler: Compilable = { ...common, findings, source };
      this.emits = rehearse(handler, UNKNOWN_HIT).emits || this.emits;
      const reads = [...handler.findings.reads.values()].map(({ read }) => read);
      for (const probe of probes) {
        this.probes.push({ ...probe, reads });
        this.handlers.push(handler);
      }
    }
  }

  /** A name that some of a handler's sites lack is undefined there. One that all lack is a mistake. */
  private checkNames(plan: Plan): void {
    for (const handler of new Set(this.handlers)) {
      const sites = plan.sites.filter((site) => this.handlers[site.probe] === handler);
      const valueAt = (site: Site, name: string) => site.needed.find((value) => value.name === name)!;
      for (const { read, place } of handler.findings.reads.values()) {
        const whole = measured(read);
        const hasLength = (site: Site): boolean =>
          !!whole && !/struct|pointer|int/.test(valueAt(site, nameOf(whole)).type.kind);
        if (sites.some((site) => !valueAt(site, read.name).unknown || hasLength(site))) continue;
        const { type, unknown } = valueAt(sites[0]!, read.name);
        if (type.kind === "absent") throw located([place], type.reason, unknown?.next);
      }
    }
  }

  jobFor(plan: Plan, maxHits?: number): Job {
    this.checkNames(plan);
    this.strings.sites = plan.sites;
    return {
      sendsHits: this.emits,
      distinguish: (site) => {
        const handler = this.handlers[site.probe]!;
        return [
          this.handlers.indexOf(handler),
          ...[...handler.findings.facts.values()].map((fact) => fact(site)),
        ].join();
      },
      act: (hit) => {
        const { code, layout } = hit;
        const handler = this.handlers[hit.site.probe]!;
        const { forms, roomUsed } = rehearse(handler, hit);
        code.block((skip) => {
          limitHits(hit, maxHits, skip);
          if (roomUsed === 0) translate(handler, hit, forms, shared(0));
          else {
            code.attempt(
              (lost) => withScratch(code, layout, roomUsed, lost, (room) => translate(handler, hit, forms, room)),
              () => countLost(code),
            );
          }
        });
      },
    };
  }
}
