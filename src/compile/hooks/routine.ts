/** Writes the code of one hook: it takes marks, closes and opens calls, acts on hits, and sets marks. */
import { X86 } from "../../arch/registers.ts";
import { type Expr, given, register } from "../../model/expression.ts";
import { Fault } from "../../model/payload.ts";
import { type FrameKey, followsCall, type Plan } from "../../model/plan.ts";
import type { Hit, Job } from "../hit.ts";
import { Code } from "../ir/code.ts";
import type { Label, Procedure } from "../ir/statements.ts";
import { add, and, at, eq, ne, not, sar, sub, word, xor } from "../ir/words.ts";
import { countLost, countSite } from "../memory/counters.ts";
import type { Layout, SlotRegion } from "../memory/layout.ts";
import { type Moment, ringOf, takeMoment } from "../memory/ring.ts";
import type { EngineTraits } from "../program.ts";
import { evaluate, type Surroundings } from "../values/fetch.ts";
import { closeFrames, Frame, findFrame, openFrame, type Place, setMark, takeMark } from "./frames.ts";
import type { FrameShape, SiteKind, SiteKinds } from "./sites.ts";

/** What all hooks of a program share. */
export interface Compilation {
  readonly plan: Plan;
  readonly job: Job;
  readonly traits: EngineTraits;
  readonly layout: Layout;
  readonly kinds: SiteKinds;
  readonly frames: () => SlotRegion;
  /** Some function whose return is probed may leave by a jump. */
  readonly chains: boolean;
}

/** An index into the hook's parameters. The first is the hook's address. */
type Parameter = number;

/** A hook without what makes it one of many. A `guard` is the parameter that holds a mark. */
export interface Outline {
  readonly inKernel: boolean;
  readonly hits: readonly {
    readonly kind: SiteKind;
    readonly site: Parameter;
    readonly guard?: Parameter | undefined;
  }[];
  readonly opens?: {
    readonly key: FrameKey;
    readonly shape: FrameShape;
    readonly sites: readonly Parameter[];
    readonly tail: Parameter;
    readonly family: Parameter;
    readonly cyclic: boolean;
    readonly guard?: Parameter | undefined;
  };
  readonly exits: readonly FrameKey[];
  /** The shapes of the frames that can end there. */
  readonly closes: readonly FrameShape[];
  readonly marks: readonly { readonly mark: Parameter; readonly taken: Expr }[];
}

const parameter = (index: Parameter): Expr => at(given("parameters"), 8 * index);

export function writeHook(compilation: Compilation, outline: Outline): Procedure {
  const writer = new HookWriter(compilation, outline);
  for (const exit of outline.exits.filter(followsCall)) writer.close(exit);
  writer.enter();
  for (const exit of outline.exits.filter((one) => !followsCall(one))) writer.close(exit);
  writer.setMarks();
  return writer.code.finish();
}

class HookWriter {
  readonly code = new Code();
  private readonly around: Surroundings & Pick<Hit, "layout" | "counter">;

  constructor(
    private readonly compilation: Compilation,
    private readonly outline: Outline,
  ) {
    const { traits, layout } = compilation;
    const entry: Surroundings["entry"] = (_, fail) => {
      fail(Fault.entryNotSeen);
      return word(0);
    };
    this.around = {
      code: this.code,
      traits,
      layout,
      counter: add(parameter(0), given("bias")),
      entrySeen: false,
      entry,
    };
  }

  private locate({ frame, caller }: FrameKey, failed: Label): Place {
    const read = (expr: Expr): Expr => this.code.let(evaluate(this.around, expr, () => this.code.jump(failed)));
    return { frame: read(frame), caller: read(caller) };
  }

  private losing(body: (lost: Label) => void): void {
    this.code.attempt(body, () => countLost(this.code));
  }

  enter(): void {
    const { code } = this;
    const { job, layout } = this.compilation;
    const { hits, opens } = this.outline;
    const guards = new Set([...hits.map((hit) => hit.guard), opens?.guard]);
    const marked = new Map(
      [...guards].map((guard) => [guard, guard ? takeMark(code, layout, register(X86.sp), parameter(guard)) : word(0)]),
    );
    const timed = opens?.shape.parts.some(({ kind }) => kind.site.kind === "return");
    const moment = timed && job.sendsHits && hits.length > 0 ? takeMoment(code, ringOf(layout)) : undefined;
    const act = (hit: Outline["hits"][number]): void =>
      code.when(not(marked.get(hit.guard)!), () =>
        this.hit(hit.kind, parameter(hit.site), timed ? opens?.key : undefined, moment),
      );
    // Those that need nothing from the entry go first, so that their cost is not in the call's duration.
    hits.filter(({ kind }) => !kind.saved).forEach(act);
    if (opens) code.when(not(marked.get(opens.guard)!), () => this.losing((lost) => this.open(opens, moment, lost)));
    hits.filter(({ kind }) => kind.saved).forEach(act);
  }

  private hit(kind: SiteKind, index: Expr, key: FrameKey | undefined, moment: Moment | undefined): void {
    const { code } = this;
    const { frames, chains, kinds, job } = this.compilation;
    const { saved, site } = kind;
    const entry: Surroundings["entry"] = (value, fail) => {
      const result = code.mutable(0);
      code.attempt(
        (unseen) => {
          const place = code.let(evaluate(this.around, site.call!.frame!, () => code.jump(unseen)));
          const frame = findFrame(code, frames(), place, chains, unseen);
          code.block((found) => {
            for (const shape of kinds.shapes.values()) {
              for (const { offset } of shape.parts.filter((part) => part.kind === kind)) {
                code.when(and(eq(at(frame, Frame.shape, 4), shape.number), eq(at(frame, offset), index)), () => {
                  code.set(result, saved!.word(code, add(frame, offset + 8), value, fail));
                  code.jump(found);
                });
              }
            }
            code.jump(unseen);
          });
        },
        () => fail(Fault.entryNotSeen),
      );
      return result;
    };
    this.losing((lost) => {
      const call = key && site.kind === "entry" && !site.inlined && job.sendsHits ? this.locate(key, lost) : undefined;
      kinds.act(kind, {
        ...this.around,
        index,
        ...(saved && { entry }),
        ...(call && { call }),
        ...(moment && { moment }),
      });
    });
  }

  private open(opens: NonNullable<Outline["opens"]>, moment: Moment | undefined, lost: Label): void {
    const { code } = this;
    const { frames, chains, traits, job, layout } = this.compilation;
    const { shape, cyclic } = opens;
    const [site, tail, family] = [opens.sites[0]!, opens.tail, opens.family].map(parameter) as [Expr, Expr, Expr];
    const opening = { ...this.locate(opens.key, lost), shape: shape.number, site, tail, family, cyclic };
    const frame = openFrame(code, frames(), opening, chains, lost);
    shape.parts.forEach(({ kind, offset }, position) => {
      const index = parameter(opens.sites[position]!);
      code.store(frame, offset, index);
      kind.saved!.write(code, traits, add(frame, offset + 8));
      if (job.countsCalls && kind.site.kind === "return") countSite(code, layout, "entered", index);
    });
    if (shape.parts.some(({ kind }) => kind.site.kind === "return")) {
      code.store(frame, Frame.start, moment?.time ?? code.call("clock"));
    }
  }

  close(exit: FrameKey): void {
    const { code } = this;
    const { frames, chains, kinds, job, layout } = this.compilation;
    this.losing((lost) => {
      const place = this.locate(exit, lost);
      closeFrames(code, frames(), place, chains, () => {
        const moment = job.sendsHits ? takeMoment(code, ringOf(layout)) : undefined;
        const now = code.let(moment?.time ?? code.call("clock"));
        return (frame) => {
          // Clocks of two processors can differ by a few nanoseconds.
          const elapsed = code.let(sub(now, at(frame, Frame.start)));
          const duration = code.let(and(elapsed, xor(sar(elapsed, 63), -1)));
          const around = {
            ...this.around,
            entrySeen: true,
            duration,
            call: { frame: place.frame },
            ...(moment && { moment }),
          };
          code.block((done) => {
            for (const shape of this.outline.closes) {
              code.block((other) => {
                if (kinds.shapes.size > 1) code.jumpIf(ne(at(frame, Frame.shape, 4), shape.number), other);
                for (const { kind, offset } of shape.parts.filter((part) => part.kind.site.kind === "return")) {
                  const [index, from] = [at(frame, offset), add(frame, offset + 8)];
                  if (job.countsCalls) countSite(code, layout, "returned", index);
                  kinds.act(
                    kind,
                    { ...around, index, entry: (value, fail) => kind.saved!.word(code, from, value, fail) },
                    from,
                  );
                }
                code.jump(done);
              });
            }
          });
        };
      });
    });
  }

  setMarks(): void {
    const { code } = this;
    for (const { mark, taken } of this.outline.marks) {
      this.losing((lost) => {
        const set = (): void => setMark(code, this.compilation.layout, register(X86.sp), parameter(mark), lost);
        code.when(
          evaluate(this.around, taken, () => code.jump(lost)),
          set,
        );
      });
    }
  }
}
