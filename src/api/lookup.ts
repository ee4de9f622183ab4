/** Decides which files a probe is looked up in: those of its scope, or the program, its libraries and the kernel. */
import type { Binary } from "../binary/binary.ts";
import { locate } from "../define/locate.ts";
import { missingPoint } from "../define/missing.ts";
import type { Found } from "../define/plan.ts";
import { searchFiles } from "../define/search.ts";
import { fileSubject, type Subject } from "../define/subject.ts";
import { SondeError } from "../model/errors.ts";
import type { Point } from "../model/probe.ts";
import type { PlanRequest, Scope } from "../model/request.ts";
import { Binaries } from "../target/binaries.ts";
import { objectsOf } from "../target/objects.ts";

export type LookupRequest = Omit<PlanRequest, "probes" | "calls">;

export class Lookup {
  readonly binaries: Binaries;
  private readonly subjects = new Map<string, Subject>();
  private readonly opened: Binary[] = [];
  private unopened: Iterator<Binary> | undefined;

  constructor(private readonly request: LookupRequest) {
    this.binaries = new Binaries(request);
  }

  /** The target's files from the given one on, the program being 0. Each is opened when it is first reached. */
  files(from = 0): Iterable<Binary> {
    return { [Symbol.iterator]: () => this.walk(from) };
  }

  async subjectOf(scope: Scope): Promise<Subject> {
    const key = JSON.stringify(scope);
    const subject =
      this.subjects.get(key) ??
      (scope.kind === "file"
        ? fileSubject(this.binaries.open(scope.path))
        : (await import("./kernel.ts")).openKernel(scope, this.binaries, this.request));
    this.subjects.set(key, subject);
    return subject;
  }

  /** @throws SondeError if the point is nowhere */
  async find(point: Point, scope: Scope | undefined): Promise<Found[]> {
    const [program] = scope ? [] : this.files();
    if (!program) {
      const subject = await this.subjectOf(scope ?? { kind: "kernel" });
      const located = locate(subject.binary, point);
      if (located) return [{ subject, located }];
      throw missingPoint([subject.binary], point, scope ? "" : " (a program or a library needs -x FILE)");
    }
    const found = searchFiles(program, this.files(1), point);
    if (found.length > 0) return found;
    const kernel = point.kind === "function" || point.kind === "source" ? await this.runningKernel() : undefined;
    const located = kernel && locate(kernel.binary, point);
    if (located) return [{ subject: kernel, located }];
    const searched = [...this.files()];
    const others = [searched.length > 1 && "its libraries", kernel && "the kernel"].filter(Boolean);
    const elsewhere = others.map((other, index) => (index === others.length - 1 ? ` or ${other}` : `, ${other}`));
    throw missingPoint([...searched, ...(kernel ? [kernel.binary] : [])], point, elsewhere.join(""));
  }

  /** A user who may not look at the kernel most likely did not mean it. */
  private async runningKernel(): Promise<Subject | undefined> {
    try {
      return await this.subjectOf({ kind: "kernel" });
    } catch (error) {
      if (error instanceof SondeError && !this.request.vmlinux) return undefined;
      throw error;
    }
  }

  private *walk(from: number): Generator<Binary> {
    const { target } = this.request;
    if (!target || target.kind === "system") return;
    this.unopened ??= objectsOf(target, this.binaries)[Symbol.iterator]();
    for (let index = 0; ; index++) {
      const next = index < this.opened.length ? undefined : this.unopened.next();
      if (next?.done) return;
      if (next) this.opened.push(next.value);
      if (index >= from) yield this.opened[index]!;
    }
  }
}
