/** Pairs of Unix sockets, and descriptors sent through them. */
import { libc, tryLibc } from "./libc.ts";
import { pack, words } from "./struct.ts";
import { addressOfBuffer } from "./syscall.ts";

export const Socket = { unix: 1, stream: 1, datagram: 2, closeOnExec: 0x80000 } as const;
export const MessageFlag = { noWait: 0x40, closeOnExec: 0x40000000 } as const;
export const SCM_RIGHTS = 1;
const SOL_SOCKET = 1;
const DESCRIPTORS_PER_MESSAGE = 253;

/** `struct msghdr` and `struct cmsghdr`. */
export const MESSAGE = { parts: [16, 8], partCount: [24, 8], control: [32, 8], controlSize: [40, 8] } as const;
export const MESSAGE_SIZE = 56;
export const CONTROL = { size: [0, 8], level: [8, 4], type: [12, 4] } as const;
export const CONTROL_SIZE = 16;

/** The control data that sends descriptors. */
export function rightsTo(descriptors: readonly number[]): Buffer {
  const numbers = new Uint8Array(Int32Array.from(descriptors).buffer);
  const size = CONTROL_SIZE + numbers.length;
  return Buffer.concat([pack(CONTROL, CONTROL_SIZE, { size, level: SOL_SOCKET, type: SCM_RIGHTS }), numbers]);
}

export function socketPair(): [number, number] {
  const pair = Buffer.alloc(8);
  libc("socketpair", Socket.unix, Socket.stream | Socket.closeOnExec, 0, pair);
  return [pair.readInt32LE(0), pair.readInt32LE(4)];
}

const ONE_BYTE = new Uint8Array(1);

/** What is sent stays open until it is received or the other end is closed. Answers whether all went. */
export function sendDescriptors(socket: number, descriptors: readonly number[]): boolean {
  for (let first = 0; first < descriptors.length; first += DESCRIPTORS_PER_MESSAGE) {
    const control = rightsTo(descriptors.slice(first, first + DESCRIPTORS_PER_MESSAGE));
    const parts = words([addressOfBuffer(ONE_BYTE), ONE_BYTE.length]);
    const message = pack(MESSAGE, MESSAGE_SIZE, { parts, partCount: 1, control, controlSize: control.length });
    if (tryLibc("sendmsg", socket, message, MessageFlag.noWait) < 0) return false;
  }
  return true;
}
