/** Sorts sites, and the calls that they need, into kinds that share code, and has the job act on each. */
import { SondeError } from "../../model/errors.ts";
import type { Expr } from "../../model/expression.ts";
import type { Plan, Site } from "../../model/plan.ts";
import type { Hit, Job, Message } from "../hit.ts";
import { MESSAGE_BITS } from "../memory/layout.ts";
import type { EngineTraits } from "../program.ts";
import { Frame } from "./frames.ts";
import type { Likeness } from "./likeness.ts";
import { Saved } from "./saved.ts";

export interface SiteKind {
  readonly number: number;
  readonly site: Site;
  readonly saved?: Saved;
  messages: readonly Message[];
}

/** The frames of functions whose sites are of the same kinds. Each part is a site's index and what it saved. */
export interface FrameShape {
  readonly number: number;
  readonly inKernel: boolean;
  readonly parts: readonly { readonly kind: SiteKind; readonly offset: number }[];
  readonly size: number;
}

export class SiteKinds {
  readonly bySite: SiteKind[] = [];
  readonly shapes = new Map<number, FrameShape>();
  private readonly kinds = new Map<number, SiteKind>();

  constructor(
    private readonly plan: Plan,
    private readonly job: Job,
    private readonly traits: EngineTraits,
    private readonly likeness: Likeness,
  ) {}

  inKernel(object: number): boolean {
    return this.plan.objects[object]?.kind !== "file";
  }

  /** `framed` says that it is the entry of a function whose return is probed. */
  sort(index: number, framed: boolean): void {
    const { likeness } = this;
    const site = this.plan.sites[index]!;
    const values = [site.values, site.needed].map((list) => list.map((value) => likeness.ofValue(value))).join(";");
    const call = site.call ? `call ${site.call.frame ? likeness.ofExpr(site.call.frame) : ""}` : "";
    const text = `${site.kind} ${this.inKernel(site.object)} ${framed} ${call} ${values} ${this.job.distinguish?.(site)}`;
    const number = likeness.ofText(text);
    if (!this.kinds.has(number)) {
      this.kinds.set(number, {
        number,
        site,
        messages: [],
        ...(site.call && { saved: new Saved(site, this.traits, likeness) }),
      });
    }
    this.bySite[index] = this.kinds.get(number)!;
  }

  shapeOf(sites: readonly number[]): FrameShape {
    const kinds = sites.map((site) => this.bySite[site]!);
    const number = this.likeness.ofText(`frame ${kinds.map((kind) => kind.number)}`);
    if (!this.shapes.has(number)) {
      let end: number = Frame.body;
      const parts = kinds.map((kind) => {
        const offset = end;
        end += 8 + kind.saved!.size;
        return { kind, offset };
      });
      this.shapes.set(number, {
        number,
        inKernel: this.inKernel(kinds[0]!.site.object),
        parts,
        size: end - Frame.body,
      });
    }
    return this.shapes.get(number)!;
  }

  /** `savedAt` points to what the entry saved, at a return. */
  act(kind: SiteKind, given: Omit<Hit, "site" | "values" | "value" | "declare" | "inKernel">, savedAt?: Expr): void {
    const { site, saved } = kind;
    const bind = (values: Site["values"]): Hit["values"] =>
      values.map((one) => (saved && savedAt ? saved.bind(one, savedAt) : one));
    const needed = bind(site.needed);
    const messages: Message[] = [];
    this.job.act({
      ...given,
      site,
      inKernel: this.inKernel(site.object),
      values: bind(site.values),
      value: (text) => needed.find((one) => one.name === text)!,
      declare: (message) => messages.push(message) - 1,
    });
    if (messages.length >= 2 ** MESSAGE_BITS) {
      throw new SondeError(
        `a handler emits or aggregates in more than ${2 ** MESSAGE_BITS - 1} places`,
        "Split it into several handlers.",
      );
    }
    kind.messages = messages;
  }
}
