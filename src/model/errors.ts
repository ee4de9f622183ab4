/** The one error type for what a user can fix. Anything else that is thrown is a bug in sonde. */

export class SondeError extends Error {
  override readonly name: string = "SondeError";

  /**
   * @param cause what is wrong, as a lower-case sentence; further lines may quote the input
   * @param next what to do about it: sentences with a capital and a full stop, or a command to paste, which has neither
   */
  constructor(
    cause: string,
    readonly next?: string,
  ) {
    super(cause);
  }
}

export const NO_DESCRIPTORS = { cause: "too many files are open", next: "Raise the limit with ulimit -n." } as const;

/** An engine cannot run a plan here. The target is untouched, so another engine may be tried. */
export class EngineRefusal extends SondeError {}

/** COMMAND could not be started. The status is a shell's: 126 not executable, 127 not found. */
export class CommandError extends SondeError {
  constructor(
    readonly status: 126 | 127,
    cause: string,
    next?: string,
  ) {
    super(cause, next);
  }
}

/** A line of input with a caret under one column, to end an error's cause with. */
export function withCaret(line: string, column: number): string {
  return `\n  ${line}\n  ${line.slice(0, column).replace(/[^\t]/gu, " ")}^`;
}
