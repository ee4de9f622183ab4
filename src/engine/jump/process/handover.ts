/** Gives a stopped process a descriptor for one of sonde's files. */

import fs from "node:fs";
import { constants } from "node:os";
import { libc } from "../../../linux/libc.ts";
import { ProcessHandle } from "../../../linux/pidfd.ts";
import type { ProcessMemory } from "../../../linux/process-memory.ts";
import {
  CONTROL,
  CONTROL_SIZE,
  MESSAGE,
  MESSAGE_SIZE,
  MessageFlag,
  rightsTo,
  SCM_RIGHTS,
  Socket,
} from "../../../linux/socket.ts";
import { cString, pack } from "../../../linux/struct.ts";
import { SystemError } from "../../../linux/syscall.ts";
import type { Injector } from "./injector.ts";

const CLOSE_ON_EXEC = 0x80000;

function seesSondesProc(tid: number): boolean {
  return ["ns/pid", "ns/mnt", "root"].every(
    (each) => fs.readlinkSync(`/proc/${tid}/${each}`) === fs.readlinkSync(`/proc/self/${each}`),
  );
}

/** Sonde borrows one end of a socket pair that the process makes. Containers forbid that to the unprivileged. */
function sendOverSocket(injector: Injector, memory: ProcessMemory, pid: number, descriptor: number): number {
  const { scratch } = injector;
  injector.call("socketpair", Socket.unix, Socket.datagram | Socket.closeOnExec, 0, scratch);
  const [sending, receiving] = [memory.integer(scratch, 4), memory.integer(scratch + 4, 4)];
  try {
    using handle = new ProcessHandle(pid);
    const borrowed = handle.borrow(sending);
    const rights = rightsTo([descriptor]);
    try {
      libc("sendmsg", borrowed, pack(MESSAGE, MESSAGE_SIZE, { control: rights, controlSize: rights.length }), 0);
    } finally {
      fs.closeSync(borrowed);
    }
    const control = scratch + MESSAGE_SIZE;
    memory.write(scratch, pack(MESSAGE, MESSAGE_SIZE + rights.length, { control, controlSize: rights.length }));
    injector.call("recvmsg", receiving, scratch, MessageFlag.noWait | MessageFlag.closeOnExec);
    if (memory.integer(control + CONTROL.type[0], 4) !== SCM_RIGHTS)
      throw new SystemError("recvmsg", constants.errno.EMFILE);
    return memory.integer(control + CONTROL_SIZE, 4);
  } finally {
    for (const end of [sending, receiving]) injector.attempt("close", end);
  }
}

/** Through /proc if the process may look there, which takes no privilege. */
export function handOver(
  injector: Injector,
  memory: ProcessMemory,
  pid: number,
  tid: number,
  descriptor: number,
): number {
  if (seesSondesProc(tid)) {
    memory.write(injector.scratch, cString(`/proc/${process.pid}/fd/${descriptor}`));
    const opened = injector.attempt("open", injector.scratch, fs.constants.O_RDWR | CLOSE_ON_EXEC);
    if (opened >= 0) return opened;
  }
  return sendOverSocket(injector, memory, pid, descriptor);
}
