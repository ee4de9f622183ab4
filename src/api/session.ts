/** A live run: probes placed in a target, and the stream of what they see. */
import { hostname } from "node:os";
import { needsFloats } from "../compile/cost.ts";
import type { Job } from "../compile/hit.ts";
import { viewJob } from "../compile/jobs.ts";
import type { Attachment, EngineName } from "../engine/engine.ts";
import { LiveStream } from "../engine/memory/stream.ts";
import { childrenOf } from "../linux/proc.ts";
import { valuesOf } from "../model/condition.ts";
import { EngineRefusal } from "../model/errors.ts";
import type { Plan } from "../model/plan.ts";
import type { RecordStream, StreamHeader, StreamRecord, Summary } from "../model/records.ts";
import type { Notify, PlanRequest, Target } from "../model/request.ts";
import { parseCondition } from "../syntax/condition.ts";
import { type Candidate, candidates, type EngineChoice, Obstacles, requireLiveTracing } from "./engines.ts";
import { resolvePlan } from "./resolve.ts";

export interface RunRequest extends PlanRequest {
  readonly target: Target;
  readonly engine?: EngineChoice | undefined;
  /** Seconds until the probes are removed. */
  readonly duration?: number | undefined;
  readonly maxHits?: number | undefined;
  /** Seconds between `Tallies`. They always come at the end. */
  readonly interval?: number | undefined;
  /** Report mappings and forks, and changes to code. */
  readonly mappings?: boolean | undefined;
  readonly code?: boolean | undefined;
}

export interface ViewRequest {
  /** Each hit, which is the default, or `Tallies` that are made at the probe. */
  readonly collect?: "hits" | "counts" | "latencies" | undefined;
  /** As `--if` and `--by` take them. */
  readonly if?: string | undefined;
  readonly by?: readonly string[] | undefined;
  readonly stack?: boolean | undefined;
}

export type SessionRequest = RunRequest & ViewRequest;

/** A COMMAND starts when the stream is first read, which can be done once. */
export class Session implements RecordStream, AsyncDisposable {
  readonly header: StreamHeader;
  readonly engine: EngineName;
  readonly plan: Plan;
  readonly pid: number | undefined;
  /** Settles when the target ends: for a COMMAND, with its status as a shell gives it. */
  readonly ended: Promise<number | undefined>;
  private closing: Promise<void> | undefined;

  /** @internal */
  constructor(
    private readonly attachment: Attachment,
    /** @internal */ readonly stream: LiveStream,
    { engine, compiled }: Candidate,
  ) {
    this.header = stream.header;
    this.engine = engine.name;
    this.plan = compiled.plan;
    this.pid = attachment.pid;
    this.ended = attachment.ended;
  }

  get closed(): boolean {
    return this.closing !== undefined;
  }

  /** Removes the probes. The stream ends with what they have seen, and the target runs on. */
  stop(): void {
    this.stream.stop();
  }

  summary(): Summary {
    return this.stream.summary();
  }

  [Symbol.asyncIterator](): AsyncGenerator<StreamRecord> {
    return this.stream[Symbol.asyncIterator]();
  }

  /** Removes the probes and frees everything. Records that were given out are no longer valid. */
  close(): Promise<void> {
    this.closing ??= this.stream.close().then(() => this.attachment.close());
    return this.closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

/** The plan of a request, with the values that its condition and keys need, and the job to run at its sites. */
export async function planView(
  request: PlanRequest & ViewRequest & Pick<RunRequest, "maxHits">,
): Promise<{ plan: Plan; job: Job }> {
  const { collect = "hits", by = [], stack, maxHits } = request;
  const condition = request.if === undefined ? undefined : parseCondition(request.if);
  const needs = [...new Set([...(condition ? valuesOf(condition) : []), ...by])];
  const probes = request.probes.map((probe) => ({ ...probe, needs }));
  const plan = await resolvePlan({ ...request, probes, ...(collect === "latencies" && { calls: "returns" }) });
  return { plan, job: viewJob({ collect, condition, by, stack, maxHits }) };
}

export async function startSession(request: SessionRequest): Promise<Session> {
  requireLiveTracing();
  const { plan, job } = await planView(request);
  return startJob(plan, job, request, !job.sendsHits);
}

function headerOf(plan: Plan, { target, probes }: RunRequest): Omit<StreamHeader, "formats"> {
  const [origin, nanoseconds] = process.hrtime();
  return {
    origin,
    wallClock: Date.now() - Math.round(nanoseconds / 1e6),
    host: hostname(),
    ...(target.kind === "command" && { command: target.argv }),
    probes: probes.map((probe) => probe.text),
    objects: plan.objects,
  };
}

/** What a user could otherwise learn only from hits that never come. */
function noteLimits({ engine, compiled }: Candidate, target: Target, notify: Notify): void {
  if (!engine.traits.floatRegisters && needsFloats(compiled.plan)) {
    notify(`the ${engine.name} engine cannot read floating-point registers, so values that are in them are absent`);
  }
  const children = target.kind === "process" ? childrenOf(target.pid) : [];
  if (children.length > 0) notify(`-p traces one process, and not its children, such as ${children.at(-1)}`);
}

export async function startJob(plan: Plan, job: Job, request: RunRequest, aggregates: boolean): Promise<Session> {
  const { target, duration, maxHits, interval, notify = () => {} } = request;
  const obstacles = new Obstacles();
  const header = headerOf(plan, request);
  for await (const candidate of candidates(plan, job, target, request.engine ?? "auto", obstacles)) {
    const { engine, compiled } = candidate;
    const makeStacks = compiled.regions.has("stacks")
      ? (await import("./stacks.ts")).stackReaderFor(compiled, request)
      : undefined;
    const mappings = request.mappings === true || makeStacks !== undefined;
    try {
      const attachment = await engine.attach(compiled.program, target, {
        origin: header.origin,
        mappings,
        code: request.code === true,
        notify,
      });
      const stream = new LiveStream(attachment, compiled, {
        aggregates,
        engine: engine.name,
        header: { ...header, ...(makeStacks && { stacks: true }) },
        makeStacks,
        duration,
        maxHits,
        interval,
      });
      noteLimits(candidate, target, notify);
      return new Session(attachment, stream, candidate);
    } catch (error) {
      if (!(error instanceof EngineRefusal)) throw error;
      obstacles.add(engine.name, { cause: error.message, ...(error.next !== undefined && { next: error.next }) });
    }
  }
  throw obstacles.error();
}
