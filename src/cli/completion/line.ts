/** Splits an unfinished command line into words, as a shell would, but expands and runs nothing. */

const WORD = /(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\\.?|[^\s'"\\])+/gs;
const QUOTED = /'([^']*)'?|"((?:\\.|[^"\\])*)"?|\\(.?)/gs;

/** It cannot be on a command line. */
const CURSOR = "\0";

export interface Line {
  /** The words after the program's name: those before the cursor's word, and those after it. */
  readonly before: readonly string[];
  readonly after: readonly string[];
  /** The cursor's word, up to the cursor. */
  readonly word: string;
}

function unquote(word: string): string {
  return word.replace(QUOTED, (_, single?: string, double?: string, escaped?: string) => {
    return single ?? double?.replace(/\\([$`"\\])/g, "$1") ?? escaped ?? "";
  });
}

export function splitLine(beforeCursor: string, afterCursor: string): Line {
  const words = (`${beforeCursor}${CURSOR}${afterCursor}`.match(WORD) ?? []).map(unquote);
  const at = words.findIndex((word) => word.includes(CURSOR));
  return { before: words.slice(1, at), after: words.slice(at + 1), word: words[at]!.split(CURSOR)[0]! };
}
