/** Lets synchronous code notice signals, which Node reports only on a turn of its event loop. */
import { constants } from "node:os";
import { libc } from "./libc.ts";
import { foreign } from "./syscall.ts";

/** The C library's `struct sigaction`. */
const Action = { handler: 0, flags: 136, size: 152 } as const;
const Handler = { ignore: 1n } as const;
const RESTART = 0x10000000;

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
 * Holds back some signals, and raises the one that came when it is disposed of. Their handler meanwhile is the C
 * library's `sigignore`, so a signal that has come is ignored from then on: that is the sign.
 */
export class HeldSignals implements Disposable {
  /** An outer holder catches what comes before an inner one exists. */
  private static readonly all = new Set<HeldSignals>();
  private readonly before: ReadonlyMap<NodeJS.Signals, Buffer>;

  constructor(signals: readonly NodeJS.Signals[]) {
    const once = Buffer.alloc(Action.size);
    once.writeBigUInt64LE(
      BigInt(foreign().libc.func("dlsym", "ulong", ["long", "str"])(0, "sigignore")),
      Action.handler,
    );
    once.writeUInt32LE(RESTART, Action.flags);
    const heeded = signals.filter((signal) => handlerOf(signal) !== Handler.ignore);
    this.before = new Map(heeded.map((signal) => [signal, exchange(signal, once)]));
    HeldSignals.all.add(this);
  }

  get came(): boolean {
    const held = [...HeldSignals.all].flatMap(({ before }) => [...before.keys()]);
    return held.some((signal) => handlerOf(signal) === Handler.ignore);
  }

  [Symbol.dispose](): void {
    HeldSignals.all.delete(this);
    for (const [signal, action] of this.before)
      if (exchange(signal, action).readBigUInt64LE(Action.handler) === Handler.ignore)
        process.kill(process.pid, signal);
  }
}
