/** Shell-style globs: `*`, `?`, `[a-z]`, `[!a-z]`, and a backslash before a character that means itself. */

export function isGlob(text: string): boolean {
  return /^(?:[^\\*?[]|\\.)*[*?[]/su.test(text);
}

const TOKEN = /\\(.)|\[([!^]?)(\]?[^\]]*)\]|(.)/gsu;

function literal(text: string): string {
  return text.replace(/[$()*+./?[\\\]^{|}]/gu, "\\$&");
}

function characterClass(negated: boolean, members: string): string {
  const ranges = [...members.matchAll(/(.)-(.)|(.)/gsu)].map(([, from = "", to = "", one]) => {
    if (one !== undefined) return one === "-" ? "\\-" : literal(one);
    return from <= to ? [from, to].map((end) => (end === "-" ? "\\-" : literal(end))).join("-") : "";
  });
  return `[${negated ? "^" : ""}${ranges.join("")}]`;
}

/** The parts between stars, as regular expressions. */
function segmentsOf(glob: string): string[] {
  const segments = [""];
  for (const [whole, escaped, negated, members, plain] of glob.matchAll(TOKEN)) {
    let source = literal(escaped ?? whole);
    if (members) source = characterClass(negated !== "", members);
    else if (plain === "?") source = ".";
    if (plain === "*") segments.push("");
    else segments[segments.length - 1] += source;
  }
  return segments;
}

/** A test of whole texts. It never goes back over a star, so no glob can make it slow. */
export function globMatcher(glob: string): (text: string) => boolean {
  const segments = segmentsOf(glob);
  const last = segments.length - 1;
  const patterns = segments.map(
    (source, index) => new RegExp(index === last ? `${source}$` : source, index === 0 ? "suy" : "sug"),
  );
  if (last > 0 && segments[last] === "") patterns.pop();
  return (text) => {
    let at = 0;
    for (const pattern of patterns) {
      pattern.lastIndex = at;
      if (!pattern.test(text)) return false;
      at = pattern.lastIndex;
    }
    return true;
  };
}

/** The runs of characters that every match contains as they are. */
export function literalsOf(glob: string): string[] {
  const runs = [""];
  for (const [whole, escaped, , members, plain] of glob.matchAll(TOKEN)) {
    if (members || plain === "*" || plain === "?") runs.push("");
    else runs[runs.length - 1] += escaped ?? whole;
  }
  return runs.filter(Boolean);
}
