/** The standard output and error, which a COMMAND shares with whatever JavaScript prints beside it. */

/** Node makes a pipe non-blocking when it first writes to it, after which COMMAND's own writes could fail. */
export function keepOutputBlocking(): void {
  for (const stream of [process.stdout, process.stderr]) {
    (stream as { _handle?: { setBlocking?(on: boolean): void } })._handle?.setBlocking?.(true);
  }
}
