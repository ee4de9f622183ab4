/** The standard output and error, which a COMMAND shares with whatever JavaScript prints beside it. */

const [STANDARD_OUTPUT, STANDARD_ERROR] = [1, 2];
const DUPLICATE_CLOSING_ON_EXEC = 1030;

/** A COMMAND that `start` makes writes to the standard error, and so not into a recording on the standard output. */
export async function withOutputDiverted<Result>(start: () => Promise<Result>): Promise<Result> {
  const { libc } = await import("../linux/libc.ts");
  const kept = libc("fcntl", STANDARD_OUTPUT, DUPLICATE_CLOSING_ON_EXEC, 0);
  libc("dup2", STANDARD_ERROR, STANDARD_OUTPUT);
  try {
    return await start();
  } finally {
    libc("dup2", kept, STANDARD_OUTPUT);
    libc("close", kept);
  }
}

/** Node makes a pipe non-blocking when it first writes to it, after which COMMAND's own writes could fail. */
export function keepOutputBlocking(): void {
  for (const stream of [process.stdout, process.stderr]) {
    (stream as { _handle?: { setBlocking?(on: boolean): void } })._handle?.setBlocking?.(true);
  }
}
