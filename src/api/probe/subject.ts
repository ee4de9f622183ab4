/** Opens what `sonde probe` works on. */
import fs from "node:fs";
import path from "node:path";
import { fileSubject, type Subject } from "../../define/subject.ts";
import type { Address } from "../../model/address.ts";
import type { Notify, Scope } from "../../model/request.ts";
import { Binaries } from "../../target/binaries.ts";
import { findProgram } from "../../target/program.ts";
import { type KernelSubject, openKernel } from "../kernel.ts";
import { ProbeFailure } from "./failure.ts";

export interface ProbeContext {
  readonly vmlinux?: string;
  readonly debugDirs?: readonly string[];
  /** Stands for `/` where debug files are looked for. */
  readonly symfs?: string;
  /** The process whose mount namespace holds the files. */
  readonly namespaceOf?: number;
  readonly sourceRoot?: string;
  /** Takes warnings, and `explain` what only the curious want. */
  readonly notify: Notify;
  readonly explain?: Notify;
}

export interface ProbeSubject extends KernelSubject {
  /** Of the kernel: where its `_text` is. */
  readonly text?: Address;
}

/** The kernel's own limit on links in one path. */
const LINK_LIMIT = 40;

/** An absolute link under another root leads to a file under that root, not to ours. */
function realPathUnder(root: string, file: string): string {
  const parts = file.split("/");
  let [done, links] = ["/", 0];
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    const next = path.join(done, part);
    if (
      next !== done &&
      fs.existsSync(`${root}${done}/.`) &&
      fs.lstatSync(root + next, { throwIfNoEntry: false })?.isSymbolicLink()
    ) {
      if (++links > LINK_LIMIT) throw new ProbeFailure("ELOOP", `${file} is a loop of links`);
      const target = fs.readlinkSync(root + next);
      parts.unshift(...target.split("/"));
      if (path.isAbsolute(target)) done = "/";
    } else done = next;
  }
  return done;
}

/** A bare name that no file here has may be a command's. */
function realFile(name: string): string {
  try {
    return fs.realpathSync(fs.existsSync(name) ? name : findProgram(name));
  } catch {
    throw new ProbeFailure("ENOENT", `Failed to get the absolute path of ${name}: there is no such file.`);
  }
}

/** Opens each scope once. */
export class ProbeSubjects {
  private readonly binaries: Binaries;
  private readonly opened = new Map<string, ProbeSubject>();

  /** @param placing whether events will be added, so that the kernel has to be the running one */
  constructor(
    private readonly context: ProbeContext,
    private readonly placing = false,
  ) {
    const { debugDirs = [], symfs, notify } = context;
    this.binaries = new Binaries({
      debugDirs: [...debugDirs, ...(symfs ? [`${symfs}/usr/lib/debug`, symfs] : [])],
      notify,
    });
  }

  open(scope: Scope): ProbeSubject {
    const key = JSON.stringify(scope);
    const subject = this.opened.get(key) ?? this.first(scope);
    this.opened.set(key, subject);
    return subject;
  }

  private first(scope: Scope): ProbeSubject {
    const { vmlinux, debugDirs, symfs, explain } = this.context;
    // An event may wait for its module to be loaded.
    const options = { vmlinux, debugDirs, root: symfs, byName: true, dryRun: !this.placing || scope.kind === "module" };
    const subject: KernelSubject =
      scope.kind === "file" ? this.file(scope.path) : openKernel(scope, this.binaries, options);
    explain?.(`Using ${subject.binary.path} for symbols`);
    return subject.object.kind === "kernel" && !subject.namesOnly ? { ...subject, text: subject.object.text } : subject;
  }

  private file(name: string): Subject {
    const { namespaceOf } = this.context;
    if (namespaceOf === undefined) {
      return fileSubject(this.binaries.open(realFile(name)));
    }
    const root = `/proc/${namespaceOf}/root`;
    if (!fs.existsSync(root))
      throw new ProbeFailure("ESRCH", `there is no process ${namespaceOf} that this user may look into`);
    return fileSubject(this.binaries.open(root + realPathUnder(root, name), { name, root }));
  }
}
