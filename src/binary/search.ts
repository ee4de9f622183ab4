/** Finds bytes in large sections without parsing them. */

/** Where `needle` starts, in order. */
export function findAll(bytes: Buffer, needle: Uint8Array): number[] {
  const found: number[] = [];
  if (needle.length === 0) return found;
  for (let at = bytes.indexOf(needle); at >= 0; at = bytes.indexOf(needle, at + 1)) found.push(at);
  return found;
}

/** `indexOf` stops at every copy of its needle's first byte, and DWARF is full of small ones. */
function findWord(bytes: Buffer, value: number): number[] {
  const word = Buffer.allocUnsafe(4);
  word.writeUInt32LE(value);
  const from = word[0]! < 0x10 && word[1]! > word[0]! ? 1 : 0;
  return findAll(bytes, word.subarray(from))
    .map((at) => at - from)
    .filter((at) => bytes[at] === word[0]);
}

/** Up to this many words, a native search for each beats one pass in JavaScript. */
const FEW = 6;

/** Where any of some 32-bit words is, at any alignment. */
export function findWords(bytes: Buffer, values: readonly number[]): number[] {
  const wanted = new Set(values.filter((value) => value < 2 ** 32));
  if (wanted.size <= FEW) return [...wanted].flatMap((value) => findWord(bytes, value));
  // Every word covers one pair of bytes at an even place: its first two, or its middle two.
  const pairs = new Uint8Array(1 << 16);
  for (const value of wanted) {
    pairs[value & 0xffff]! |= 1;
    pairs[(value >>> 8) & 0xffff]! |= 2;
  }
  const found: number[] = [];
  const check = (at: number): void => {
    if (at >= 0 && at + 4 <= bytes.length && wanted.has(bytes.readUInt32LE(at))) found.push(at);
  };
  const odd = bytes.byteOffset & 1;
  if (odd) check(0);
  if (bytes.length < 4) return found;
  const halves = new Uint16Array(bytes.buffer, bytes.byteOffset + odd, (bytes.length - odd) >>> 1);
  for (let at = nextMarked(halves, pairs, 0); at >= 0; at = nextMarked(halves, pairs, at + 1)) {
    const marks = pairs[halves[at]!]!;
    if (marks & 2 && at + odd > 0) check(2 * at + odd - 1);
    if (marks & 1) check(2 * at + odd);
  }
  return [...new Set(found)];
}

function nextMarked(halves: Uint16Array, marks: Uint8Array, from: number): number {
  for (let at = from, end = halves.length; at < end; at++) if (marks[halves[at]!] !== 0) return at;
  return -1;
}
