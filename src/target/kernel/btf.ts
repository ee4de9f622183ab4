/** The running kernel's BTF, and that of its loaded modules. */
import fs from "node:fs";
import { Btf } from "../../binary/btf/btf.ts";

const FOLDER = "/sys/kernel/btf";
const known = new Map<string, Btf | undefined>();

export function hasKernelBtf(): boolean {
  return fs.existsSync(`${FOLDER}/vmlinux`);
}

/** Nothing if the kernel or the module was built without it. */
export function readKernelBtf(module?: string): Btf | undefined {
  const file = `${FOLDER}/${module ?? "vmlinux"}`;
  if (!known.has(file)) {
    const base = module === undefined ? undefined : readKernelBtf();
    known.set(file, fs.existsSync(file) ? new Btf(fs.readFileSync(file), file, base) : undefined);
  }
  return known.get(file);
}
