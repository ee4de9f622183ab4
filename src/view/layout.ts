/** Columns and bars for text. */

// biome-ignore lint/suspicious/noControlCharactersInRegex: colours take no room
const COLOUR = /\x1b\[\d+m/g;
const NARROW = /^[ -~µ─-▟]*$/;
const WIDE = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Hangul}\p{Emoji_Presentation}]/u;
const EIGHTHS = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];

/** A longer cell pushes its own row along, rather than widen every row. */
const WIDEST_COLUMN = 60;

/** How many columns of a terminal the text takes. */
export function widthOf(text: string): number {
  if (NARROW.test(text)) return text.length;
  let width = 0;
  for (const character of text.replace(COLOUR, ""))
    width += /\p{M}/u.test(character) ? 0 : WIDE.test(character) ? 2 : 1;
  return width;
}

export function pad(text: string, width: number, side: "left" | "right" = "left"): string {
  const blank = " ".repeat(Math.max(0, width - widthOf(text)));
  return side === "left" ? text + blank : blank + text;
}

/** A share of `width` columns. Anything above nothing can be seen. */
export function bar(share: number, width: number): string {
  const eighths = share > 0 ? Math.max(1, Math.round(Math.min(1, share) * width * 8)) : 0;
  return "█".repeat(eighths >> 3) + EIGHTHS[eighths & 7];
}

/** Measures the rows, and gives what lines up a row like them. `sides` has "l" or "r" for each column. */
export function aligner(rows: readonly (readonly string[])[], sides: string): (row: readonly string[]) => string {
  const widths = [...sides].map((_, column) =>
    rows.reduce((widest, row) => Math.max(widest, widthOf(row[column] ?? "")), 0),
  );
  return (row) => {
    let line = "";
    for (let column = 0; column < row.length; column++) {
      const width = Math.min(WIDEST_COLUMN, widths[column] ?? 0);
      if (width > 0 || row[column]) line += `${pad(row[column]!, width, sides[column] === "r" ? "right" : "left")}  `;
    }
    return line.trimEnd();
  };
}

export function alignRows(rows: readonly (readonly string[])[], sides: string): string[] {
  return rows.map(aligner(rows, sides));
}
