/** Failures of `sonde probe`. Scripts written for perf look at its exit status, which is an error number. */
import { SondeError } from "../../model/errors.ts";

export class ProbeFailure extends SondeError {
  /** @param code such as `ENOENT` */
  constructor(
    readonly code: string,
    cause: string,
    next?: string,
  ) {
    super(cause, next);
  }
}

/** The probe, the lines or the filter cannot be parsed. perf shows its usage for those. */
export class ProbeSyntaxError extends SondeError {}

export function parsed<Tree>(parse: (text: string) => Tree, text: string): Tree {
  try {
    return parse(text);
  } catch (error) {
    throw error instanceof SondeError ? new ProbeSyntaxError(error.message, error.next) : error;
  }
}

/** An error's cause and next step as one line. */
export function inOneLine({ message, next }: SondeError): string {
  return (next ? `${message}; ${next}` : message).replace(/\s*\n\s*/g, " ");
}
