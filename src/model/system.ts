/** Blocking reads and writes on descriptors that others opened, and system errors in plain words. */

export const RETRY_MILLISECONDS = 2;

/** Repeats a transfer until it can be done: an inherited pipe may be in non-blocking mode. */
export function whenReady(transfer: () => number): number {
  for (;;) {
    try {
      return transfer();
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MILLISECONDS);
    }
  }
}

/** The middle of Node's "ENOSPC: no space left on device, write". */
export function systemReason(error: unknown): string {
  const { message } = error as Error;
  return /^E\w+: ([^,]+)/.exec(message)?.[1] ?? message;
}
