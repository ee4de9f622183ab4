/** Fetches Debian's kernels and their debug files into a cache, once. Tests on the host use the files too. */
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestContext } from "vitest";
import { needs } from "../support/needs.ts";

const PACKAGES = { "6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64" } as const;
export type KernelVersion = keyof typeof PACKAGES;

/** The modules whose debug files are unpacked. All of them would take 2 GB. */
const DEBUG_MODULES = ["loop", "fuse"];

export const CACHE = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), ".cache"), "sonde-guest");

export interface KernelFiles {
  /** Holds `boot/`, `lib/modules/` and `usr/lib/debug/`, as `/` would. */
  readonly root: string;
  readonly release: string;
  /** With its DWARF. */
  readonly vmlinux: string;
}

/** Runs `script` in an empty folder, unless that was done before. The folder gets its name once it is complete. */
export function cached(name: string, script: string): string {
  const folder = path.join(CACHE, name);
  if (fs.existsSync(folder)) return folder;
  fs.mkdirSync(CACHE, { recursive: true });
  const guarded = `[ ! -d "$0" ] || exit 0
    rm -rf "$0.part"; mkdir "$0.part"; cd "$0.part"
    download() { apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@"; }
    ${script}
    rm -f ./*.deb; mv "$0.part" "$0"`;
  execFileSync("flock", [`${folder}.lock`, "bash", "-eo", "pipefail", "-c", guarded, folder], { stdio: "pipe" });
  return folder;
}

function unpack(version: KernelVersion): string {
  // Both packages, unpacked whole under the bare version, serve as well.
  const whole = path.join(CACHE, version);
  if (fs.existsSync(whole)) return whole;
  const modules = DEBUG_MODULES.map((name) => `'*/${name}.ko'`).join(" ");
  return cached(
    `${version}-slim`,
    `image=$(apt-cache depends ${PACKAGES[version]} | awk '$1 == "Depends:" && !seen++ { print $2 }')
    download "$image" "$image-dbg"
    dpkg -x "$image"_*.deb .
    [ -d usr/lib/modules ] || mv lib/modules usr/lib/
    rm -rf lib; ln -s usr/lib lib
    depmod -b . "\${image#linux-image-}"
    # tar fails over a module that this kernel has built in.
    dpkg --fsys-tarfile "$image"-dbg_*.deb | tar -x --wildcards './usr/lib/debug/boot/vmlinux-*' ${modules} || true
    [ -s usr/lib/debug/boot/vmlinux-* ]`,
  );
}

export function kernelFiles(context: Pick<TestContext, "skip">, version: KernelVersion): KernelFiles {
  needs(context, "apt-get", "deb:kmod", "xz", "flock");
  const root = unpack(version);
  const [release = ""] = fs.readdirSync(path.join(root, "usr/lib/modules"));
  return { root, release, vmlinux: path.join(root, `usr/lib/debug/boot/vmlinux-${release}`) };
}
