/** The colour of a function in pictures. It depends on the name alone, so it is the same in every picture. */

const HUES = [8, 24, 38, 50, 95, 150, 175, 198, 218, 255, 290, 335];

/** Light enough for dark text. */
export function colourOf(name: string): string {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x01000193);
  const mixed = (hash ^ (hash >>> 16)) >>> 0;
  return `hsl(${HUES[mixed % HUES.length]}, 68%, ${70 + ((mixed >>> 8) % 9)}%)`;
}
