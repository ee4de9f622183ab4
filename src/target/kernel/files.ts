/** Finds the files of the running kernel and its modules. Only one with the running build id counts. */
import fs from "node:fs";
import path from "node:path";
import type { Binary } from "../../binary/binary.ts";
import { SondeError } from "../../model/errors.ts";
import { kernelRelease, linesOf, moduleName, runningBuildId } from "./modules.ts";

export interface KernelSearch {
  readonly vmlinux?: string;
  readonly debugDirs?: readonly string[];
  /** Stands for `/`. */
  readonly root?: string;
}

const DEBUG_DIR = "/usr/lib/debug";

function debugDirs({ debugDirs = [], root = "" }: KernelSearch): string[] {
  return [...debugDirs, `${root}${DEBUG_DIR}`];
}

function byBuildId(search: KernelSearch, id = ""): string[] {
  return debugDirs(search).map((dir) => `${dir}/.build-id/${id.slice(0, 2)}/${id.slice(2)}.debug`);
}

/** The first that has DWARF, or else the first. A file that cannot be read is passed over. */
function best(
  candidates: readonly string[],
  id: string | undefined,
  open: (path: string) => Binary,
): Binary | undefined {
  let bare: Binary | undefined;
  for (const candidate of candidates.filter((one) => id !== undefined && fs.existsSync(one))) {
    try {
      const binary = open(candidate);
      if (binary.buildId !== id) continue;
      if (binary.dwarf) return binary;
      if (binary.elf.section(".symtab")) bare ??= binary;
    } catch (error) {
      if (!(error instanceof SondeError)) throw error;
    }
  }
  return bare;
}

export function findVmlinux(search: KernelSearch, open: (path: string) => Binary): Binary | undefined {
  const [release, id, root] = [kernelRelease(), runningBuildId(), search.root ?? ""];
  const inDebugDir = [`boot/vmlinux-${release}`, `lib/modules/${release}/vmlinux`, `vmlinux-${release}`, "vmlinux"];
  const candidates = [
    ...(search.vmlinux === undefined ? [] : [search.vmlinux]),
    ...debugDirs(search).flatMap((dir) => inDebugDir.map((name) => `${dir}/${name}`)),
    ...byBuildId(search, id),
    ...[`/boot/vmlinux-${release}`, "/boot/vmlinux", `/lib/modules/${release}/build/vmlinux`].map((one) => root + one),
    "vmlinux",
  ];
  return best(candidates, id, open);
}

function moduleFolder({ root = "" }: KernelSearch): string {
  return `${root}/lib/modules/${kernelRelease()}`;
}

/** The path of an installed module, loaded or not. */
export function installedModule(name: string, search: KernelSearch): string | undefined {
  const files = linesOf(`${moduleFolder(search)}/modules.dep`).map((line) => line.split(":", 1)[0]!);
  const file = files.find((one) => moduleName(one) === name);
  return file && path.resolve(moduleFolder(search), file);
}

export function isBuiltIn(name: string, search: KernelSearch): boolean {
  return linesOf(`${moduleFolder(search)}/modules.builtin`).some((file) => moduleName(file) === name);
}

/**
 * The best file for a module. Distributions compress the module and keep its debug file, which no link
 * names, at the same path under the debug folder.
 * @param file the module's own file, if it is known
 */
export function findModule(
  name: string,
  file: string | undefined,
  id: string | undefined,
  search: KernelSearch,
  open: (path: string) => Binary,
): Binary | undefined {
  const [, top = "", inside = `/${name}.ko`] =
    /^(.*?)(?:\/usr)?(\/lib\/modules\/.*\.ko)(?:\.\w+)?$/.exec(file ?? "") ?? [];
  const mirrors = [...debugDirs(search), `${top}${DEBUG_DIR}`].flatMap((dir) => [dir + inside, `${dir}/${name}.ko`]);
  const candidates = [...mirrors.flatMap((one) => [one, `${one}.debug`]), ...byBuildId(search, id)];
  return best(file ? [...candidates, file] : candidates, id, open);
}

export function kernelDebugAdvice(): string {
  const release = kernelRelease();
  return `Install the kernel's debug package (Debian: linux-image-${release}-dbg), or give -k VMLINUX.`;
}
