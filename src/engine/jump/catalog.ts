/** Tells which of a process's mapped files the engine has work in, and plans that work once for each file. */

import fs from "node:fs";
import path from "node:path";
import { assembleBinary } from "../../binary/assemble.ts";
import type { Binary } from "../../binary/binary.ts";
import { ElfFile } from "../../binary/elf/file.ts";
import type { Hook, Program } from "../../compile/program.ts";
import { Auxiliary, type MapEntry, readAuxiliary } from "../../linux/proc.ts";
import { PAGE_SIZE } from "../../model/address.ts";
import { openBinary } from "../../target/binaries.ts";
import { fileBytes, ifReadable, statFile } from "../../target/files.ts";
import { pathOfMapped } from "../../target/objects.ts";
import { mayStartPrograms } from "../../target/program.ts";
import { type Interests, isSystemLibrary, planSubject, type Subject, usesNames } from "./subject.ts";

/** A file that is fully mapped in a process. */
export interface Loaded {
  readonly subject: Subject;
  readonly bias: number;
  readonly inode: number;
}

interface Probed {
  readonly binary: Binary;
  readonly hooks: Hook[];
  readonly inode: number;
  readonly device: string;
  readonly realName: string;
}

const catalogs = new WeakMap<Program, Catalog>();

export function catalogOf(program: Program): Catalog {
  if (!catalogs.has(program)) catalogs.set(program, new Catalog(program));
  return catalogs.get(program)!;
}

function deviceName(device: number): string {
  const parts = [(device >>> 8) & 0xfff, (device & 0xff) | ((device >>> 12) & 0xfff00)];
  return parts.map((part) => part.toString(16).padStart(2, "0")).join(":");
}

const isCode = ({ permissions }: MapEntry): boolean => /^r.xp/.test(permissions);

/** Nothing while the loader is still mapping it, or if the program has mapped a part of it as data. */
function biasOf(binary: Binary, entry: MapEntry, maps: readonly MapEntry[]): number | undefined {
  const { loads } = binary.elf;
  const segment = loads.find(
    ({ executable, offset, fileSize }) =>
      executable === isCode(entry) && entry.offset + PAGE_SIZE > offset && entry.offset < offset + fileSize,
  );
  if (!segment) return undefined;
  const bias = entry.start - entry.offset - (segment.address - segment.offset);
  const complete = loads.every(({ address, offset, fileSize, executable }) => {
    const map = maps.find(({ start, end }) => start <= bias + address && bias + address < end);
    if (fileSize === 0) return true;
    if (!map || (executable && !isCode(map))) return false;
    // Some programs put a copy of their code on huge pages, in the same place.
    return map.inode !== entry.inode || map.start - map.offset === bias + address - offset;
  });
  return complete ? bias : undefined;
}

/** Watches need only what a file exports, so no debug file is looked for, let alone downloaded. */
function openBare(file: string, name: string): Binary {
  const none = (): undefined => undefined;
  const companions = { debug: none, alternate: none, split: none, advice: () => "" };
  return assembleBinary(new ElfFile(fileBytes(file, name), name), file, companions);
}

export class Catalog {
  private readonly probed: Probed[] = [];
  private readonly subjects = new Map<Probed | string, Subject | undefined>();
  private readonly interests: Interests;
  private readonly elsewhere: Hook[] = [];

  constructor(private readonly program: Program) {
    const byObject = program.objects.map((object) =>
      object.kind === "file" ? this.register(object.path, object.name) : undefined,
    );
    for (const hook of program.hooks) (byObject[hook.object]?.hooks ?? this.elsewhere).push(hook);
    const libraries = this.probed.some(({ binary, hooks }) => hooks.length > 0 && !binary.dynamic.executable);
    this.interests = { libraries, names: usesNames(program) };
  }

  /** By the index of the hook. */
  refusals(): Map<number, string> {
    const reasons = new Map(this.elsewhere.map((hook) => [hook, "it is in the kernel"]));
    for (const each of this.probed) for (const [hook, reason] of this.planned(each).refused) reasons.set(hook, reason);
    return new Map(
      this.program.hooks.flatMap((hook, index) => (reasons.has(hook) ? [[index, reasons.get(hook)!]] : [])),
    );
  }

  /** Whether running a program can reach a hook, in itself or in a program that it starts. */
  mayHaveHooks(program: string): boolean {
    const inode = statFile(program)?.ino;
    if (inode === undefined) return false;
    if (this.interests.libraries || this.probed.some((each) => each.inode === inode)) return true;
    return ifReadable(() => mayStartPrograms(openBare(program, program))) ?? true;
  }

  /** The program itself, the C library, the loader, and the files that hold hooks or make an exec by themselves. */
  loadedIn(tid: number, maps: readonly MapEntry[]): Loaded[] {
    const entry = readAuxiliary(tid).get(Auxiliary.entry) ?? 0;
    const found = new Map<string, Loaded>();
    for (const map of maps) {
      if (map.inode === 0 || !(isCode(map) || (map.offset === 0 && map.permissions === "r--p"))) continue;
      const central = isSystemLibrary(map.name) || (map.start <= entry && entry < map.end);
      const subject = this.subjectOf(tid, map, central);
      const bias = subject && biasOf(subject.binary, map, maps);
      if (subject && bias !== undefined) found.set(`${map.inode} ${bias}`, { subject, bias, inode: map.inode });
    }
    return [...found.values()];
  }

  private register(file: string, name: string): Probed {
    const { ino, dev } = fs.statSync(file);
    const device = deviceName(dev);
    const known = this.probed.find((each) => each.inode === ino && each.device === device);
    if (known) return known;
    const realName = path.basename(file.startsWith("/proc/") ? name : fs.realpathSync(file));
    const probed = { binary: openBinary(file, name), hooks: [], inode: ino, device, realName };
    this.probed.push(probed);
    return probed;
  }

  private planned(probed: Probed): Subject {
    if (!this.subjects.has(probed)) this.subjects.set(probed, planSubject(probed.binary, probed.hooks, this.interests));
    return this.subjects.get(probed)!;
  }

  /** On overlayfs and btrfs, `stat` and the maps name different devices for one file. */
  private subjectOf(tid: number, map: MapEntry, central: boolean): Subject | undefined {
    const probed = this.probed.find(
      ({ inode, device, realName }) =>
        inode === map.inode && (device === map.device || realName === path.basename(map.name)),
    );
    if (probed) return this.planned(probed);
    const key = `${map.device} ${map.inode} ${map.name} ${map.end - map.start}`;
    if (isCode(map) && !this.subjects.has(key)) {
      const subject = this.planWatches(pathOfMapped(tid, map), map.name);
      this.subjects.set(key, central || subject?.windows.length ? subject : undefined);
    }
    return this.subjects.get(key);
  }

  /** A program may be executable and yet not readable. */
  private planWatches(file: string | undefined, name: string): Subject | undefined {
    return file === undefined ? undefined : ifReadable(() => planSubject(openBare(file, name), [], this.interests));
  }
}
