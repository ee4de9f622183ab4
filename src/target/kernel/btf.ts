/** The running kernel's BTF, and that of its loaded modules. */
import fs from "node:fs";
import { Btf } from "../../binary/btf/btf.ts";

const FOLDER = "/sys/kernel/btf";
let kernel: Btf | undefined;

function read(name: string, base?: Btf): Btf | undefined {
  const file = `${FOLDER}/${name}`;
  return fs.existsSync(file) ? new Btf(fs.readFileSync(file), file, base) : undefined;
}

/** Nothing if the kernel or the module was built without it. */
export function readKernelBtf(module?: string): Btf | undefined {
  kernel ??= read("vmlinux");
  return module === undefined ? kernel : kernel && read(module, kernel);
}
