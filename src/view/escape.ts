/** Keeps traced strings and symbol names text, wherever they are written. */

/** Control characters, and those that break lines or reorder them. */
const UNSAFE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
const NAMED: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\0" };

function hex(character: string, width: number): string {
  return character.charCodeAt(0).toString(16).padStart(width, "0");
}

/** For a terminal. */
export function escapeText(text: string): string {
  return text.replace(
    UNSAFE,
    (found) => NAMED[found] ?? (found < "\x80" ? `\\x${hex(found, 2)}` : `\\u${hex(found, 4)}`),
  );
}

export function quoteText(text: string): string {
  return `"${escapeText(text.replace(/["\\]/g, "\\$&"))}"`;
}

/** A JSON string that is also safe on a terminal. */
export function quoteJson(text: string): string {
  if (/^[\w$ ./:-]*$/.test(text)) return `"${text}"`;
  return JSON.stringify(text).replace(UNSAFE, (found) => `\\u${hex(found, 4)}`);
}

/** For XML and HTML, which cannot hold control characters in any form. */
export function escapeMarkup(text: string): string {
  return escapeText(text)
    .replace(/[\ufffe\uffff]/g, "\ufffd")
    .replace(/[<>&"']/g, (found) => `&#${found.charCodeAt(0)};`);
}
