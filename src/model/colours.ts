/** The colours of functions in pictures. All are light enough for dark text. */

/** Neighbours differ the most. */
const HUES = [212, 32, 150, 352, 262, 48, 184, 14, 95, 318, 232, 70];

/** The Nth of a few colours that are easy to tell apart. */
export function paletteColour(index: number): string {
  const hue = HUES[index % HUES.length]!;
  const isGreen = hue > 60 && hue < 200;
  return `hsl(${hue}, ${isGreen ? 48 : 78}%, ${(isGreen ? 64 : 72) + 4 * (Math.floor(index / HUES.length) % 4)}%)`;
}

/** A quiet, warm one, beside which the palette stands out. It depends on the name alone, so it is the same everywhere. */
export function hashedColour(name: string): string {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  const mixed = (hash ^ (hash >>> 16)) >>> 0;
  return `hsl(${14 + (mixed % 34)}, ${45 + ((mixed >> 8) & 31)}%, ${77 + ((mixed >> 16) & 7)}%)`;
}
