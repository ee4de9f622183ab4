/** Finds what a misspelt name probably meant. */
import { distance } from "fastest-levenshtein";

/** Up to `most` candidates that are a few edits from `name`, or contain it; the closest first. */
export function nearest(name: string, candidates: Iterable<string>, most = 3): string[] {
  const wanted = name.toLowerCase();
  const allowed = Math.max(2, Math.floor(name.length / 4));
  const scores = new Map<string, number>();
  for (const candidate of candidates) {
    const other = candidate.toLowerCase();
    const extra = Math.abs(other.length - wanted.length);
    const edits = extra <= allowed ? distance(wanted, other) : Infinity;
    // Two swapped letters are one slip, though two edits.
    if (edits <= allowed) scores.set(candidate, edits === 2 && letters(other) === letters(wanted) ? 1 : edits);
    else if (wanted.length > 3 && other.includes(wanted)) scores.set(candidate, allowed + extra);
  }
  return [...scores]
    .sort((a, b) => a[1] - b[1])
    .slice(0, most)
    .map(([candidate]) => candidate);
}

function letters(text: string): string {
  return [...text].sort().join("");
}

/** Nothing without names. */
export function didYouMean(names: readonly string[]): string | undefined {
  return names.length > 0 ? `Did you mean ${names.join(" or ")}?` : undefined;
}
