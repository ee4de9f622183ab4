/** What is needed to place hooks of any kind, and what they leave to be removed. */
import type { Program } from "../../compile/program.ts";
import { kprobeLinkMisses, programStatistics } from "../../linux/bpf.ts";
import { Descriptors } from "../../linux/descriptor.ts";
import { type Batch, type Dispatch, loadBatches, type Spot } from "./batches.ts";
import { trackDescendants } from "./descendants.ts";
import { TemporaryEvents } from "./events.ts";
import { ForkGuard } from "./forks/guard.ts";
import { Lapses, type Mending } from "./lapses.ts";
import type { Environment, TaskFilter } from "./link/conventions.ts";

/** The target, once a COMMAND has a pid. */
export type Tasks = { readonly kind: "command" | "process"; readonly pid: number } | { readonly kind: "system" };

export class Placing {
  /** Programs, maps, links and the perf events of tracepoints. */
  readonly descriptors = new Descriptors();
  readonly events = new TemporaryEvents(this.descriptors);
  readonly kprobeLinks: number[] = [];
  /** Those that the kernel skips while another runs on the CPU. */
  private readonly kernelPrograms: number[] = [];
  private members?: number;
  private guard?: ForkGuard;
  private lapses?: Lapses;

  constructor(
    readonly program: Program,
    readonly environment: Environment,
    readonly tasks: Tasks,
  ) {}

  /** The map of a COMMAND's tasks. */
  descendants(pid: number): number {
    this.members ??= trackDescendants(this, pid);
    return this.members;
  }

  guardForks(pid: number): void {
    if (this.guard) return;
    this.guard = new ForkGuard(pid, this.descendants(pid));
    this.guard.attach(this);
  }

  async ready(): Promise<void> {
    await this.guard?.ready;
  }

  mendWith(mending: Mending): void {
    this.lapses ??= new Lapses(this);
    this.lapses.add(mending);
  }

  /** For all but a COMMAND. Sonde's own hits are left out of the machine's, or printing one might make the next. */
  get filter(): TaskFilter {
    const { tasks } = this;
    return tasks.kind === "system" ? { kind: "except", pid: process.pid } : { kind: "only", pid: tasks.pid };
  }

  /** For a program that runs whatever task hits it. */
  everyTask(): TaskFilter {
    const { tasks } = this;
    return tasks.kind === "command" ? { kind: "members", map: this.descendants(tasks.pid) } : this.filter;
  }

  *load<Placed extends Spot>(spots: readonly Placed[], dispatch: Dispatch<Placed>): Generator<Batch<Placed>> {
    for (const batch of loadBatches(this.program, this.environment, spots, dispatch)) {
      this.descriptors.keep(batch.program);
      if (dispatch.space !== "user") this.kernelPrograms.push(batch.program);
      yield batch;
    }
  }

  missed(): number {
    const skipped = this.kernelPrograms.map((program) => programStatistics(program).recursionMisses);
    return [...skipped, ...this.kprobeLinks.map(kprobeLinkMisses)].reduce(
      (sum, count) => sum + count,
      this.events.missed() + (this.guard?.late ?? 0),
    );
  }

  async remove(wait: boolean): Promise<void> {
    const mended = this.lapses?.close();
    // The guard's thread uses the map of descendants.
    await this.guard?.close();
    await Promise.all([mended, this.events.remove(wait), this.descriptors.close()]);
  }
}
