/**
 * A shell that outlives sonde, to delete its temporary events: unlike descriptors, they survive `kill -9`.
 * It also takes over their descriptors at the end, since closing the last one takes the kernel a while.
 */

import fs from "node:fs";
import { Descriptor } from "../../linux/descriptor.ts";
import { libc, OPAQUE_SIZE, tryLibc } from "../../linux/libc.ts";
import { WaitFlag, waitFor } from "../../linux/pidfd.ts";
import { sendDescriptors, socketPair } from "../../linux/socket.ts";
import { cString, words } from "../../linux/struct.ts";
import { addressOfBuffer, foreign, SystemError } from "../../linux/syscall.ts";

/**
 * Nothing may be deleted while it is open: the kernel then frees the appended sites of a uprobe event
 * without unregistering them. A killed sonde has closed all once its threads are zombies. A traced process
 * that is just exiting holds its inherited events for a moment longer, which this pause is for.
 */
export const SETTLE_SECONDS = 0.05;

/** Descriptor 3 is the lifeline, 4 holds what sonde sent unread, and 5 is `dynamic_events`. */
const SCRIPT = `cd /; PATH=/usr/bin:/bin; trap '' HUP INT TERM; {
  read -r _ <&3 || while grep -qs ') [^ZX] ' /proc/$1/task/*/stat; do sleep 0.02; done
  exec 4<&-
  sleep ${SETTLE_SECONDS}
  echo "-:$2/" >&5
} &`;

const POSIX_SPAWN_SETSID = 0x80;

function runShell(argv: readonly string[], descriptors: readonly number[]): void {
  const [actions, attributes, pid] = [Buffer.alloc(OPAQUE_SIZE), Buffer.alloc(OPAQUE_SIZE), Buffer.alloc(4)];
  libc("posix_spawn_file_actions_init", actions);
  libc("posix_spawnattr_init", attributes);
  libc("posix_spawnattr_setflags", attributes, POSIX_SPAWN_SETSID);
  for (const [to, from] of descriptors.entries()) libc("posix_spawn_file_actions_adddup2", actions, from, to);
  const texts = argv.map(cString);
  const error = tryLibc(
    "posix_spawn",
    pid,
    texts[0]!,
    actions,
    attributes,
    words([...texts.map(addressOfBuffer), 0]),
    words([0]),
  );
  libc("posix_spawn_file_actions_destroy", actions);
  if (error !== 0) throw new SystemError(`starting ${texts[0]?.subarray(0, -1)}`, error);
  waitFor(pid.readInt32LE(), WaitFlag.exited);
}

export class Janitor {
  private readonly lifeline: number;
  private readonly shelf: number;

  /** @param definitions `dynamic_events`, open for appending */
  constructor(group: string, definitions: number) {
    const [ours, theirs]: [number[], number[]] = [[], []];
    try {
      for (const _ of ["lifeline", "shelf"]) {
        const [near, far] = socketPair();
        ours.push(near);
        theirs.push(far);
      }
      using nowhere = new Descriptor(fs.openSync("/dev/null", "r+"));
      const standard = Array<number>(3).fill(nowhere.number);
      runShell(
        ["/bin/sh", "-c", SCRIPT, "sonde-janitor", `${process.pid}`, group],
        [...standard, ...theirs, definitions],
      );
    } catch (error) {
      for (const descriptor of ours) fs.closeSync(descriptor);
      throw error;
    } finally {
      for (const descriptor of theirs) fs.closeSync(descriptor);
    }
    [this.lifeline, this.shelf] = ours as [number, number];
  }

  /** Closes the events' descriptors, and has the events deleted. */
  async dismiss(events: readonly number[], wait: boolean): Promise<void> {
    sendDescriptors(this.shelf, events);
    for (const descriptor of [...events, this.shelf]) fs.closeSync(descriptor);
    using lifeline = new Descriptor(this.lifeline);
    tryLibc("write", lifeline.number, Buffer.from("\n"), 1);
    if (!wait) return;
    await new Promise<void>((resolve) => {
      const watcher = foreign().koffi.node.poll(lifeline.number, { readable: true }, () => {
        watcher.close();
        resolve();
      });
    });
  }
}
