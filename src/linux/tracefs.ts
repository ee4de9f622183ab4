/** The kernel's tracing file system: finding it, defining events in it, and reading its refusals. */
import fs from "node:fs";
import { SondeError } from "../model/errors.ts";
import { cString } from "./struct.ts";
import { SystemError, trySyscall } from "./syscall.ts";

const USUAL_PLACES = ["/sys/kernel/tracing", "/sys/kernel/debug/tracing"];
const TRACEFS_MAGIC = 0x74726163;
const Syscall = { fsopen: 430, fsconfig: 431, fsmount: 432 } as const;
const CLOSE_ON_EXEC = 1;
const FSCONFIG_CMD_CREATE = 6;

export type ProbeKind = "kprobe" | "uprobe";

/** The kernel turned a line of `kprobe_events` or `uprobe_events` down. */
export class DefinitionRefusal extends SondeError {
  /**
   * @param code such as `EINVAL`, `ENOENT`, `EEXIST` or `EBUSY`
   * @param reason from `error_log` if the kernel wrote one there, or else the code's meaning
   */
  constructor(
    readonly definition: string,
    readonly code: string,
    readonly reason: string,
  ) {
    super(`the kernel refused "${definition}": ${reason}`);
  }
}

function isTracefs(folder: string): boolean {
  return fs.existsSync(folder) && fs.statfsSync(folder).type === TRACEFS_MAGIC;
}

/** A mount that is attached nowhere: nobody else sees it, and it goes when sonde does. Gives a descriptor or an error. */
function detachedMount(type: string): number {
  const context = trySyscall(Syscall.fsopen, cString(type), CLOSE_ON_EXEC);
  if (context < 0) return context;
  const created = trySyscall(Syscall.fsconfig, context, FSCONFIG_CMD_CREATE);
  const mount = created < 0 ? created : trySyscall(Syscall.fsmount, context, CLOSE_ON_EXEC);
  fs.closeSync(context);
  return mount;
}

const MOUNT_POINTS = { debugfs: "/sys/kernel/debug", securityfs: "/sys/kernel/security" } as const;

/** A file of such a file system, whether that is mounted or not; nothing if it is missing or closed to this user. */
export function readKernelFile(type: keyof typeof MOUNT_POINTS, name: string): string | undefined {
  const mount = detachedMount(type);
  try {
    return fs.readFileSync(`${mount < 0 ? MOUNT_POINTS[type] : `/proc/self/fd/${mount}`}/${name}`, "utf8");
  } catch {
    return undefined;
  } finally {
    if (mount >= 0) fs.closeSync(mount);
  }
}

/** The refusal to show if the kernel keeps its memory from root, and so allows no tracing. */
export function lockdown(): SondeError | undefined {
  if (!readKernelFile("securityfs", "lockdown")?.includes("[confidentiality]")) return undefined;
  return new SondeError(
    "the kernel is locked down, and gives no permission to trace",
    "Boot it with lockdown=integrity.",
  );
}

function mountPrivately(): string {
  const mount = detachedMount("tracefs");
  if (mount >= 0) return `/proc/self/fd/${mount}`;
  const error = new SystemError("mount", -mount);
  if (error.code === "ENODEV") throw new SondeError("this kernel has no tracefs", "Use one built with CONFIG_FTRACE.");
  throw new SondeError(
    `tracefs is not mounted, and sonde cannot mount it (${error.message})`,
    `Run as root, after: mount -t tracefs nodev ${USUAL_PLACES[0]}`,
  );
}

let root: string | undefined;

/** The path of a file in tracefs, good in this process only. Tracefs is mounted if need be. */
function tracefsPath(name = "."): string {
  root ??= USUAL_PLACES.find(isTracefs) ?? mountPrivately();
  return `${root}/${name}`;
}

/** Runs `use` on a file's path, and explains the failures that a user can mend. */
function withFile<Result>(name: string, use: (path: string) => Result): Result {
  try {
    return use(tracefsPath(name));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "EACCES" || code === "EPERM") {
      throw lockdown() ?? new SondeError(`no permission for tracefs's ${name}`, "Run as root.");
    }
    if (code === "EROFS") throw new SondeError("tracefs is mounted read-only", `mount -o remount,rw ${root}`);
    throw error;
  }
}

/** A file's text, or nothing if there is no such file. */
export function readTracefs(name: string): string | undefined {
  try {
    return withFile(name, (path) => fs.readFileSync(path, "utf8"));
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR") return undefined;
    throw error;
  }
}

/** The folders in a folder: the groups in `events`, or the events in `events/GROUP`. */
export function listTracefs(name: string): string[] {
  const entries = withFile(name, (path) => fs.readdirSync(path, { withFileTypes: true }));
  return entries.filter((entry) => entry.isDirectory()).map((entry) => entry.name);
}

/** The lines of `kprobe_events` or `uprobe_events`: none if the kernel lacks that kind. */
export function readDefinitions(kind: ProbeKind): string[] {
  return (readTracefs(`${kind}_events`) ?? "").split("\n").filter(Boolean);
}

/** The newest complaint about this line. An entry is a message, the command, and a caret under it. */
function loggedReason(definition: string): string | undefined {
  const entries = (readTracefs("error_log") ?? "").matchAll(/error: (.*)\n( *Command: )(.*)\n( *)\^/g);
  const entry = [...entries].findLast((found) => found[3]?.trim() === definition.trim().replace(/\s+/g, " "));
  if (!entry) return undefined;
  const [, message = "", label = "", command = "", indent = ""] = entry;
  const culprit = /^\S+/.exec(command.slice(Math.max(0, indent.length - label.length)))?.[0];
  return message.replace(/^[A-Z](?=[a-z])/, (first) => first.toLowerCase()) + (culprit ? ` (at "${culprit}")` : "");
}

/** Opens a file of definitions. Opening it with O_TRUNC would delete everybody's events. */
export function appendTo(name: `${ProbeKind | "dynamic"}_events`): number {
  return withFile(name, (path) => {
    if (fs.existsSync(path) || !fs.existsSync(tracefsPath())) {
      return fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_APPEND);
    }
    throw new SondeError(
      `this kernel has no ${name.replace("_", " ")}`,
      `Use one built with CONFIG_${name.toUpperCase()}.`,
    );
  });
}

/** The groups of the events that the kernel engine defines while it runs. They are not for others to delete. */
export const TEMPORARY_GROUP = "sonde_tmp_";

/**
 * Writes lines such as `p:GROUP/EVENT ...` and `-:GROUP/EVENT`, in order.
 * @throws DefinitionRefusal at the first that fails; those before it stay
 */
export function writeDefinitions(kind: ProbeKind, definitions: Iterable<string>): void {
  const descriptor = appendTo(`${kind}_events`);
  try {
    for (const definition of definitions) writeDefinition(descriptor, definition);
  } finally {
    fs.closeSync(descriptor);
  }
}

function writeDefinition(descriptor: number, definition: string): void {
  // The kernel would take what follows as another command, or as a comment.
  if (/[\n\0#]/.test(definition)) throw new DefinitionRefusal(definition, "EINVAL", "it holds a line break or a #");
  try {
    fs.writeSync(descriptor, `${definition}\n`);
  } catch (error) {
    const failure = new SystemError("write", -((error as NodeJS.ErrnoException).errno ?? 0));
    throw new DefinitionRefusal(definition, failure.code, loggedReason(definition) ?? failure.message);
  }
}

function readEventFile(group: string, event: string, file: string): string | undefined {
  return /^[\w-]+:[\w-]+$/.test(`${group}:${event}`) ? readTracefs(`events/${group}/${event}/${file}`) : undefined;
}

/** The text of an event's `format` file, if the event exists. */
export function readEventFormat(group: string, event: string): string | undefined {
  return readEventFile(group, event, "format");
}

/** What `perf_event_open` calls the event, if it exists. */
export function readEventId(group: string, event: string): number | undefined {
  const text = readEventFile(group, event, "id");
  return text === undefined ? undefined : Number(text);
}
