/** Lets synchronous code notice signals, which Node reports only on a turn of its event loop. */
import { constants } from "node:os";
import { libc } from "./libc.ts";
import { foreign } from "./syscall.ts";

/** The C library's `struct sigaction`. */
const Action = { handler: 0, flags: 136, size: 152 } as const;
const Handler = { default: 0n, ignore: 1n } as const;
const Flag = { restart: 0x10000000, resetHandler: 0x80000000 } as const;

/** Gives the action that the signal had. */
function exchange(signal: NodeJS.Signals, action?: Buffer): Buffer {
  const before = Buffer.alloc(Action.size);
  libc("sigaction", constants.signals[signal], action ?? 0, before);
  return before;
}

function handlerOf(signal: NodeJS.Signals): bigint {
  return exchange(signal).readBigUInt64LE(Action.handler);
}

/**
 * Holds back some signals, and raises the one that came when it is disposed of. Their handler meanwhile is a function
 * without effect, which the kernel removes after one use: that is the sign.
 */
export class HeldSignals implements Disposable {
  private readonly before: ReadonlyMap<NodeJS.Signals, Buffer>;

  constructor(signals: readonly NodeJS.Signals[]) {
    const once = Buffer.alloc(Action.size);
    once.writeBigUInt64LE(BigInt(foreign().libc.func("dlsym", "ulong", ["long", "str"])(0, "getpid")), Action.handler);
    once.writeUInt32LE(Flag.restart + Flag.resetHandler, Action.flags);
    const heeded = signals.filter((signal) => handlerOf(signal) !== Handler.ignore);
    this.before = new Map(heeded.map((signal) => [signal, exchange(signal, once)]));
  }

  get came(): boolean {
    return [...this.before.keys()].some((signal) => handlerOf(signal) === Handler.default);
  }

  [Symbol.dispose](): void {
    for (const [signal, action] of this.before)
      if (exchange(signal, action).readBigUInt64LE(Action.handler) === Handler.default)
        process.kill(process.pid, signal);
  }
}
