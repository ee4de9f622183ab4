/** The binaries that a target runs: its program, then its libraries. */
import fs from "node:fs";
import type { Binary } from "../binary/binary.ts";
import { livingThread, type MapEntry, mappedFile, readMaps } from "../linux/proc.ts";
import { SondeError } from "../model/errors.ts";
import type { Target } from "../model/request.ts";
import type { Binaries } from "./binaries.ts";
import { identityOf, ifReadable, statFile } from "./files.ts";
import { librariesOf } from "./libraries.ts";
import { executableOf, findProgram } from "./program.ts";

/** Each library is opened only when the iteration reaches it. The whole machine has none. */
export function* objectsOf(target: Target, binaries: Binaries): Generator<Binary> {
  if (target.kind === "process") yield* mappedObjects(livingThread(target.pid), binaries);
  else if (target.kind === "command") {
    const program = binaries.open(fs.realpathSync.native(executableOf(findProgram(target.argv[0] ?? ""))));
    yield program;
    yield* librariesOf(program, binaries);
  }
}

/** A path to the very file that a process maps, though it be deleted, replaced or in a container. */
export function pathOfMapped(pid: number, entry: MapEntry): string | undefined {
  const { name: path, inode } = entry;
  // Only root may follow this link. Others go by the inode, which an overlay file system may give differently.
  const exact = mappedFile(pid, entry);
  const truth = statFile(exact);
  const inside = `/proc/${pid}/root${path}`;
  const found = [path, inside, `/proc/${pid}/exe`, exact].find((candidate) => {
    const stats = statFile(candidate);
    return stats && (truth ? identityOf(stats) === identityOf(truth) : stats.ino === inode);
  });
  return found ?? (statFile(inside) && inside);
}

function permittedMaps(pid: number): MapEntry[] {
  if (!fs.existsSync(`/proc/${pid}`)) throw new SondeError(`there is no process ${pid}`);
  try {
    return readMaps(pid);
  } catch {
    throw new SondeError(`not allowed to look into process ${pid}`, "Run sonde with sudo.");
  }
}

function* mappedObjects(pid: number, binaries: Binaries): Generator<Binary> {
  const files = permittedMaps(pid).filter((entry) => entry.name.startsWith("/"));
  if (files.length === 0) throw new SondeError(`process ${pid} runs no program: it is a kernel thread, or has ended`);
  const program = fs.readlinkSync(`/proc/${pid}/exe`).replace(/ \(deleted\)$/, "");
  // A program may have replaced all of its code by an anonymous copy.
  const code = files.filter((entry) => entry.permissions.includes("x") || entry.name === program);
  const [ours, theirs] = ["/", `/proc/${pid}/root/`].map((folder) => fs.statSync(folder));
  const root = ours!.dev === theirs!.dev && ours!.ino === theirs!.ino ? "" : `/proc/${pid}/root`;
  const seen = new Set<Binary>();
  // The loader maps each library below the one before.
  for (const entry of code.reverse().sort((a, b) => Number(b.name === program) - Number(a.name === program))) {
    const { name } = entry;
    const path = pathOfMapped(pid, entry);
    if (!path)
      binaries.options.notify?.(
        `${name} was deleted or replaced, and only root can read the copy that process ${pid} runs`,
      );
    const open = (): Binary | undefined => (path ? binaries.open(path, { name, root }) : undefined);
    const binary = entry.name === program ? open() : ifReadable(open);
    if (!binary || seen.has(binary)) continue;
    seen.add(binary);
    yield binary;
  }
}
