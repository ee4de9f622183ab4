/** Sees a live session through: the signals that end it, and COMMAND's exit status. */
import { constants } from "node:os";
import { inForeground } from "../api/foreground.ts";
import { interruptibly } from "../api/interruption.ts";
import type { Session } from "../api/session.ts";
import type { Target } from "../model/request.ts";

const ENDING = ["SIGINT", "SIGTERM"] as const;
type Ending = (typeof ENDING)[number];

/** A signal to the whole process group has reached COMMAND too. If it ends within this time, it gets no second one. */
const FORWARD_AFTER_MILLISECONDS = 200;

export async function attend<Live extends Pick<Session, "stop" | "pid" | "ended"> & AsyncDisposable>(
  target: Target,
  start: () => Promise<Live>,
  view: (session: Live) => Promise<void>,
): Promise<void> {
  let session: Live | undefined;
  let early: Ending | undefined;
  let running = target.kind === "command";
  const end = (signal: Ending): void => {
    early ??= signal;
    session?.stop();
    // The terminal sends Ctrl-C to COMMAND itself.
    if (signal === "SIGINT" && inForeground()) return;
    setTimeout(() => running && session?.pid && process.kill(session.pid, signal), FORWARD_AFTER_MILLISECONDS).unref();
  };
  for (const signal of ENDING) process.on(signal, end);
  try {
    const starting = interruptibly(ENDING, start);
    await starting.catch(() => {});
    // A signal that came while probes were being placed is seen only on a whole turn of the event loop.
    await new Promise((resolve) => setImmediate(setImmediate, resolve));
    await using started = await (early ? starting.catch(() => undefined) : starting);
    if (!started || (early && running)) {
      process.exitCode = 128 + constants.signals[early!];
      return;
    }
    session = started;
    if (early) started.stop();
    const ended = started.ended.finally(() => {
      running = false;
    });
    ended.catch(() => {});
    await view(started);
    if (target.kind === "command") process.exitCode = await ended;
  } finally {
    for (const signal of ENDING) process.off(signal, end);
  }
}
