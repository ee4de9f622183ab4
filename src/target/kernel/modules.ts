/** What the running kernel says of itself and of its modules. */
import fs from "node:fs";
import { buildIdIn, parseNotes } from "../../binary/elf/notes.ts";
import { type Address, addressOf } from "../../model/address.ts";

/** Nothing if the file is missing, or closed to this user. */
export function readIfAllowed(path: string): Buffer | undefined {
  try {
    return fs.readFileSync(path);
  } catch {
    return undefined;
  }
}

export function linesOf(path: string): string[] {
  return (readIfAllowed(path)?.toString("latin1") ?? "").split("\n").filter(Boolean);
}

export function kernelRelease(): string {
  return linesOf("/proc/sys/kernel/osrelease")[0] ?? "";
}

/** The kernel's name for a module, from that name or the path of its file. */
export function moduleName(nameOrPath: string): string {
  return nameOrPath.replace(/^.*\/|\.ko(\.\w+)?$/g, "").replaceAll("-", "_");
}

export function loadedModules(): string[] {
  return linesOf("/proc/modules").map((line) => line.split(" ", 1)[0]!);
}

/** The kernel's, or a loaded module's. */
export function runningBuildId(module?: string): string | undefined {
  const path = module === undefined ? "/sys/kernel/notes" : `/sys/module/${module}/notes/.note.gnu.build-id`;
  const bytes = readIfAllowed(path);
  return bytes && buildIdIn(parseNotes(bytes, path));
}

/** Where a loaded module's sections are. Only root is told. */
export function moduleSections(module: string): Map<string, Address> {
  const folder = `/sys/module/${module}/sections`;
  const sections = new Map<string, Address>();
  for (const name of fs.existsSync(folder) ? fs.readdirSync(folder) : []) {
    const address = addressOf(BigInt(linesOf(`${folder}/${name}`)[0] ?? 0));
    if (address !== 0) sections.set(name, address);
  }
  return sections;
}
