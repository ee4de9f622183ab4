/** What a command would have inherited without sonde. Node changes some of it before any JavaScript runs. */
import fs from "node:fs";
import path from "node:path";
import { tryLibc } from "../linux/libc.ts";
import { cString } from "../linux/struct.ts";

const GET_DESCRIPTOR_FLAGS = 1;
/** Node makes this many event loops at its start, and each ends with an eventfd. */
const STARTUP_LOOPS = 3;
const HANGUP_BIT = 1;

/** The kernel may hide the parent, or it may have ended. */
function aboutParent(file: string): string {
  try {
    return fs.readFileSync(`/proc/${process.ppid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/**
 * Node marks the low descriptors that it inherits close-on-exec, and then fills the gaps between them with
 * its event loops: anonymous inodes, and pipes of which it holds both ends.
 */
export function inheritedDescriptors(): number[] {
  const open = fs
    .readdirSync("/proc/self/fd")
    .map((name) => ({ number: Number(name), flags: tryLibc("fcntl", Number(name), GET_DESCRIPTOR_FLAGS, 0) }))
    .filter(({ flags }) => flags >= 0)
    .map((each) => ({ ...each, link: fs.readlinkSync(`/proc/self/fd/${each.number}`) }))
    .sort((a, b) => a.number - b.number);
  const first = open.find(({ link }) => link === "anon_inode:[eventpoll]")?.number ?? 0;
  const last = open.filter(({ link }) => link === "anon_inode:[eventfd]")[STARTUP_LOOPS - 1]?.number ?? first;
  const among = open.filter(({ number }) => number >= first && number <= last);
  const isNodes = (link: string): boolean =>
    link.startsWith("anon_inode:") ||
    (link.startsWith("pipe:") &&
      open.every((each) => each.link !== link || among.includes(each)) &&
      among.filter((each) => each.link === link).length === 2);
  return open
    .filter(({ number, flags, link }) => flags === 0 || number < first || (number < last && !isNodes(link)))
    .map(({ number }) => number);
}

/** Node raises its soft limit to the hard one. The parent's is the best witness of what it was. */
export function descriptorLimit(hard: number): number {
  const [, soft, parentHard] = /^Max open files +(\d+) +(\d+)/m.exec(aboutParent("limits")) ?? [];
  return Number(parentHard) === hard ? Number(soft) : hard;
}

/** Node stops ignoring SIGHUP. Shells name the program that they ran in `_`, which gives `nohup` away. */
export function ignoresHangup(): boolean {
  const ignored = /^SigIgn:\s+\w*(\w)$/m.exec(aboutParent("status"))?.[1] ?? "0";
  return (parseInt(ignored, 16) & HANGUP_BIT) !== 0 || path.basename(process.env._ ?? "") === "nohup";
}

/** Node replaces bytes that are not UTF-8, but sonde's own command line still has them. */
export function argumentBytes(text: string): Buffer {
  if (!text.includes("\ufffd")) return cString(text);
  const originals = fs.readFileSync("/proc/self/cmdline", "latin1").split("\0");
  const candidates = originals.map((each) => Buffer.from(`${each}\0`, "latin1"));
  return candidates.find((each) => each.toString() === `${text}\0`) ?? cString(text);
}
