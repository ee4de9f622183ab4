/** Fetches Debian's kernels and their debug files into a cache, once. Tests on the host use the files too. */
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import type { TestContext } from "vitest";
import { needs } from "../support/needs.ts";

const PACKAGES = { "6.1": "linux-image-cloud-amd64", "6.12": "linux-image-6.12-cloud-amd64" } as const;
export type KernelVersion = keyof typeof PACKAGES;

/** All the debug files would take 2 GB. These two come early in the archive, so the rest is not even decompressed. */
const DEBUG_FILES = "'./usr/lib/debug/boot/vmlinux-*' '*/block/loop.ko'";

export const CACHE = path.join(process.env.XDG_CACHE_HOME ?? path.join(os.homedir(), ".cache"), "sonde-guest");

export interface KernelFiles {
  /** Holds `boot/`, `lib/modules/` and `usr/lib/debug/`, as `/` would. */
  readonly root: string;
  readonly release: string;
  /** With its DWARF. */
  readonly vmlinux: string;
}

/** So that a download which fails is not tried again by each test. */
const failures = new Map<string, Error>();

/**
 * Runs `script` in an empty folder, unless that was done before. The folder gets its name once it is complete.
 * The script's `fresh COMMAND` runs the command again with new package lists if it fails with the old ones.
 */
export function cached(name: string, script: string): string {
  const folder = path.join(CACHE, name);
  if (fs.existsSync(folder)) return folder;
  fs.mkdirSync(CACHE, { recursive: true });
  const guarded = `[ ! -d "$0" ] || exit 0
    PATH=$PATH:/usr/sbin:/sbin
    rm -rf "$0.part"; mkdir "$0.part"; cd "$0.part"
    fresh() { "$@" || { flock ../apt.lock apt-get -qq update >&2 && "$@"; }; }
    download() { apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 download "$@"; }
    ${script}
    rm -f ./*.deb; mv "$0.part" "$0"`;
  if (!failures.has(name)) {
    const { status, stderr } = spawnSync("flock", [`${folder}.lock`, "bash", "-ec", guarded, folder]);
    if (status === 0) return folder;
    failures.set(name, new Error(`cannot fetch ${name} into ${CACHE}:\n${stderr}`));
  }
  throw failures.get(name);
}

function unpack(version: KernelVersion): string {
  return cached(
    version,
    `fetch() {
      image=$(apt-cache depends ${PACKAGES[version]} | awk '$1 == "Depends:" && !seen++ { print $2 }')
      [ -n "$image" ] && download "$image" "$image-dbg"
    }
    fresh fetch
    dpkg -x "$image"_*.deb .
    mkdir -p usr/lib; [ -d usr/lib/modules ] || mv lib/modules usr/lib/
    rm -rf lib; ln -s usr/lib lib
    depmod -b . "\${image#linux-image-}"
    dpkg --fsys-tarfile "$image"-dbg_*.deb 2>/dev/null | tar -x --occurrence --wildcards ${DEBUG_FILES}`,
  );
}

export function kernelFiles(context: Pick<TestContext, "skip">, version: KernelVersion): KernelFiles {
  needs(context, "apt-get", "deb:kmod", "xz", "flock");
  const root = unpack(version);
  const [release = ""] = fs.readdirSync(path.join(root, "usr/lib/modules"));
  return { root, release, vmlinux: path.join(root, `usr/lib/debug/boot/vmlinux-${release}`) };
}
