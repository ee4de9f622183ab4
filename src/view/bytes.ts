/** A growing buffer that text and numbers are written into without making strings. */

const ZERO = 0x30;
const HEX_DIGITS = Buffer.from("0123456789abcdef");
const BILLION = 1e9;

/** Writes go a word at a time, and may spill this far past what they mean to write. */
const WORD = 8;

/** Text that is written often. Doubles copy it fastest, and no 8 bytes of UTF-8 are a NaN, which might change. */
export class Literal {
  readonly length: number;
  readonly words: Float64Array;

  constructor(text: string) {
    this.length = Buffer.byteLength(text);
    this.words = new Float64Array(Math.ceil(this.length / WORD));
    Buffer.from(this.words.buffer).write(text);
  }
}

/** The four digits of a number below 10,000 as a little-endian word. Both of its halves are divided at once. */
function fourDigits(value: number): number {
  const hundreds = (value / 100) | 0;
  const pairs = hundreds | ((value - hundreds * 100) << 16);
  const tens = ((pairs * 103) >> 10) & 0x000f000f;
  return tens | ((pairs - tens * 10) << 8) | 0x30303030;
}

function digitsIn(value: number): number {
  if (value < 1e4) return value < 100 ? (value < 10 ? 1 : 2) : value < 1e3 ? 3 : 4;
  return value < 1e7 ? (value < 1e5 ? 5 : value < 1e6 ? 6 : 7) : value < 1e8 ? 8 : 9;
}

export class ByteWriter {
  buffer: Buffer;
  private view: DataView;
  private limit: number;
  /** How much is written. Setting it back takes the rest back. */
  at = 0;

  constructor(capacity = 256) {
    this.buffer = Buffer.allocUnsafeSlow(capacity + WORD);
    this.view = new DataView(this.buffer.buffer);
    this.limit = capacity;
  }

  /** Gives the buffer, with room for `size` more bytes. */
  room(size: number): Buffer {
    if (this.at + size > this.limit) this.grow(size);
    return this.buffer;
  }

  private grow(size: number): void {
    const { buffer, view, limit } = new ByteWriter(2 * (this.at + size));
    this.buffer.copy(buffer, 0, 0, this.at);
    [this.buffer, this.view, this.limit] = [buffer, view, limit];
  }

  /** Gives what was written, which holds until the next write, and starts again. */
  take(): Buffer {
    const written = this.buffer.subarray(0, this.at);
    this.at = 0;
    return written;
  }

  /** The low 32 bits, little-endian. */
  int32(value: number): void {
    this.room(4);
    this.view.setInt32(this.at, value, true);
    this.at += 4;
  }

  byte(value: number): void {
    this.room(1)[this.at++] = value;
  }

  bytes(source: Uint8Array): void {
    this.room(source.length).set(source, this.at);
    this.at += source.length;
  }

  put({ words, length }: Literal): void {
    this.room(length);
    const { view, at } = this;
    for (let word = 0; word < words.length; word++) view.setFloat64(at + (word << 3), words[word]!, true);
    this.at = at + length;
  }

  copy(source: Uint8Array, from: number, to: number): void {
    const buffer = this.room(to - from);
    let at = this.at;
    for (let index = from; index < to; index++) buffer[at++] = source[index]!;
    this.at = at;
  }

  text(text: string): void {
    const written = this.room(3 * text.length).write(text, this.at);
    this.at += written;
  }

  /** A number as `count` digits, 1 to 9, with leading zeros. */
  digits(value: number, count: number): void {
    this.room(count);
    const { view } = this;
    const whole = value | 0;
    const high = (whole / 10_000) | 0;
    const low = fourDigits(whole - high * 10_000);
    const end = this.at + count;
    if (count <= 4) view.setInt32(this.at, low >> (32 - 8 * count), true);
    else {
      const top = (high / 10_000) | 0;
      const middle = fourDigits(high - top * 10_000);
      if (count <= 8) view.setInt32(this.at, middle >> (64 - 8 * count), true);
      else {
        view.setUint8(this.at, ZERO + top);
        view.setInt32(this.at + 1, middle, true);
      }
      view.setInt32(end - 4, low, true);
    }
    this.at = end;
  }

  /** An integer, in decimal. */
  integer(value: number): void {
    if (value < 0) this.byte(0x2d);
    const size = Math.abs(value);
    if (size < BILLION) this.digits(size, digitsIn(size));
    else if (size > Number.MAX_SAFE_INTEGER) this.text(`${size}`);
    else {
      const high = Math.floor(size / BILLION);
      this.digits(high, digitsIn(high));
      this.digits(size - high * BILLION, 9);
    }
  }

  /** "0x…", from the two unsigned halves of a word. */
  hex(low: number, high: number): void {
    const buffer = this.room(18);
    let at = this.at;
    buffer[at++] = ZERO;
    buffer[at++] = 0x78;
    if (high !== 0) {
      for (let shift = (31 - Math.clz32(high)) & 28; shift >= 0; shift -= 4) {
        buffer[at++] = HEX_DIGITS[(high >>> shift) & 15]!;
      }
    }
    for (let shift = high !== 0 ? 28 : (31 - Math.clz32(low | 1)) & 28; shift >= 0; shift -= 4) {
      buffer[at++] = HEX_DIGITS[(low >>> shift) & 15]!;
    }
    this.at = at;
  }
}
