/** Starts a COMMAND so that it has a pid but has run none of its own code, lets it go, and waits for it. */

import fs from "node:fs";
import { constants } from "node:os";
import { libc, OPAQUE_SIZE, tryLibc } from "../linux/libc.ts";
import { ProcessHandle, WaitFlag, waitFor } from "../linux/pidfd.ts";
import { socketPair } from "../linux/socket.ts";
import { cString, member, words } from "../linux/struct.ts";
import { addressOfBuffer, foreign, SystemError } from "../linux/syscall.ts";
import { CommandError, SondeError } from "../model/errors.ts";
import { argumentBytes, descriptorLimit, ignoresHangup, inheritedDescriptors } from "./surroundings.ts";

/** Makes the executable that stands in for the command until it is released: see `arch/x86/launcher.ts`. */
export type Launcher = (socket: number) => Uint8Array;

const MEMFD_CLOSE_ON_EXEC = 1;
const SpawnFlag = { defaultSignals: 4, signalMask: 8 } as const;
/** Node has reset those up to 31, and glibc would leave its own two ignored. The others are as sonde got them. */
const RESET_SIGNALS = (1n << 33n) - 1n;
const Disposition = { default: 0, ignore: 1 } as const;
const OPEN_FILES = 7;
const HARD_LIMIT = [8, 8] as const;

/** Runs `spawn` with SIGHUP ignored if the command is to ignore it, since no spawn attribute says that. */
function withHangup<T>(spawn: () => T): T {
  if (!ignoresHangup()) return spawn();
  const before = Buffer.alloc(OPAQUE_SIZE);
  libc("sigaction", constants.signals.SIGHUP, Buffer.concat([words([Disposition.ignore])], OPAQUE_SIZE), before);
  try {
    return spawn();
  } finally {
    libc("sigaction", constants.signals.SIGHUP, before, 0);
  }
}

function spawn(image: Uint8Array, argv: readonly string[], descriptors: readonly number[]): number {
  const { koffi, libc: library } = foreign();
  const [actions, attributes, signals] = [0, 1, 2].map(() => Buffer.alloc(OPAQUE_SIZE)) as [Buffer, Buffer, Buffer];
  libc("posix_spawn_file_actions_init", actions);
  // Duplicating a descriptor onto itself clears close-on-exec.
  for (const descriptor of descriptors) libc("posix_spawn_file_actions_adddup2", actions, descriptor, descriptor);
  libc("posix_spawnattr_init", attributes);
  libc("posix_spawnattr_setsigmask", attributes, signals);
  signals.writeBigUInt64LE(RESET_SIGNALS);
  if (ignoresHangup()) libc("sigdelset", signals, constants.signals.SIGHUP);
  libc("posix_spawnattr_setsigdefault", attributes, signals);
  libc("posix_spawnattr_setflags", attributes, SpawnFlag.defaultSignals | SpawnFlag.signalMask);

  const file = libc("memfd_create", cString("sonde-launcher"), MEMFD_CLOSE_ON_EXEC);
  fs.writeSync(file, image);
  const texts = argv.map(argumentBytes);
  const environment = koffi.decode(library.symbol("environ"), "long") as number;
  const pid = Buffer.alloc(4);
  const path = cString(`/proc/self/fd/${file}`);
  const pointers = words([...texts.map(addressOfBuffer), 0]);
  const error = withHangup(() => tryLibc("posix_spawn", pid, path, actions, attributes, pointers, environment));
  fs.closeSync(file);
  libc("posix_spawn_file_actions_destroy", actions);
  if (error !== 0)
    throw new SondeError(`cannot start ${texts[0]?.subarray(0, -1)}: ${new SystemError("spawn", error).message}`);
  return pid.readInt32LE();
}

function restoreDescriptorLimit(pid: number): void {
  const limit = Buffer.alloc(16);
  libc("prlimit", pid, OPEN_FILES, 0, limit);
  const hard = member(limit, HARD_LIMIT);
  libc("prlimit", pid, OPEN_FILES, words([descriptorLimit(hard), hard]), 0);
}

/** A shell runs a text file that has no `#!` line itself. */
function isBareScript(path: string): boolean {
  if (tryLibc("access", cString(path), fs.constants.R_OK | fs.constants.X_OK) !== 0) return false;
  if (!fs.statSync(path).isFile()) return false;
  const file = fs.openSync(path, "r");
  const head = Buffer.alloc(128);
  const text = head.toString("latin1", 0, fs.readSync(file, head));
  fs.closeSync(file);
  return !text.startsWith("#!") && !text.includes("\0");
}

/** If sonde dies while the command is held, the process exits without having run it. */
export class HeldCommand implements Disposable {
  private static readonly unreaped = new Set<number>();
  readonly pid: number;
  /** The status, as a shell gives it. */
  readonly ended: Promise<number>;
  private readonly handle: ProcessHandle;
  private socket?: number;

  constructor(
    readonly path: string,
    argv: readonly string[],
    launcher: Launcher,
  ) {
    const descriptors = inheritedDescriptors();
    const [ours, theirs] = socketPair();
    const line = isBareScript(path) ? ["/bin/sh", "sh", path, ...argv.slice(1)] : [path, ...argv];
    try {
      this.pid = spawn(launcher(theirs), line, [...descriptors, theirs]);
    } catch (error) {
      fs.closeSync(ours);
      throw error;
    } finally {
      fs.closeSync(theirs);
    }
    this.socket = ours;
    HeldCommand.unreaped.add(this.pid);
    this.receive();
    restoreDescriptorLimit(this.pid);
    this.handle = new ProcessHandle(this.pid);
    this.ended = this.handle.ended().then(() => this.reap());
  }

  /** Whether sonde waits for this child itself. Node does for all others. */
  static owns(pid: number): boolean {
    return HeldCommand.unreaped.has(pid);
  }

  /**
   * Lets the process exec the command, and returns once it has.
   * @throws CommandError
   */
  release(): void {
    this.letGo();
    this.confirm();
  }

  /** The first half of `release`, for a tracer that has to see the process through its exec. */
  letGo(): void {
    if (this.socket !== undefined) tryLibc("write", this.socket, Buffer.alloc(1), 1);
  }

  /** The second half. */
  confirm(): void {
    const errno = this.receive();
    this.hangUp();
    if (errno === 0) return;
    const missing = errno === constants.errno.ENOENT;
    const cause =
      missing && fs.existsSync(this.path)
        ? "its interpreter is missing"
        : new SystemError("exec", errno).message.slice("exec: ".length);
    throw new CommandError(missing ? 127 : 126, `cannot run ${this.path}: ${cause}`);
  }

  signal(number: number): void {
    this.handle.signal(number);
  }

  /** Ends the process and waits for that. */
  async kill(): Promise<void> {
    this.signal(constants.signals.SIGKILL);
    await this.ended;
  }

  /** A command that was released runs on, and `ended` still settles. One that is held ends unrun. */
  [Symbol.dispose](): void {
    this.hangUp();
  }

  /** The launcher's next byte, or 0 once it is gone. */
  private receive(): number {
    const byte = Buffer.alloc(1);
    if (this.socket !== undefined) while (tryLibc("read", this.socket, byte, 1) === -constants.errno.EINTR);
    return byte[0]!;
  }

  private hangUp(): void {
    if (this.socket !== undefined) fs.closeSync(this.socket);
    this.socket = undefined;
  }

  private reap(): number {
    const state = waitFor(this.pid, WaitFlag.exited);
    HeldCommand.unreaped.delete(this.pid);
    this.handle[Symbol.dispose]();
    this.hangUp();
    if (typeof state !== "object") throw new Error("something else waited for the command");
    return state.status;
  }
}
