/** A growing buffer that text and numbers are written into without making strings. */

const ZERO = 0x30;
const HEX_DIGITS = Buffer.from("0123456789abcdef");
const BILLION = 1e9;

/** Below this length a loop copies faster than a call to `set`. */
const SHORT_COPY = 12;

function digitsIn(value: number): number {
  if (value < 1e4) return value < 100 ? (value < 10 ? 1 : 2) : value < 1e3 ? 3 : 4;
  return value < 1e7 ? (value < 1e5 ? 5 : value < 1e6 ? 6 : 7) : value < 1e8 ? 8 : 9;
}

export class ByteWriter {
  buffer: Buffer;
  /** How much is written. Setting it back takes the rest back. */
  at = 0;

  constructor(capacity = 256) {
    this.buffer = Buffer.allocUnsafeSlow(capacity);
  }

  /** Gives the buffer, with room for `size` more bytes. */
  room(size: number): Buffer {
    if (this.at + size > this.buffer.length) this.grow(size);
    return this.buffer;
  }

  private grow(size: number): void {
    const larger = Buffer.allocUnsafeSlow(2 * (this.at + size));
    this.buffer.copy(larger, 0, 0, this.at);
    this.buffer = larger;
  }

  /** Gives what was written, which holds until the next write, and starts again. */
  take(): Buffer {
    const written = this.buffer.subarray(0, this.at);
    this.at = 0;
    return written;
  }

  /** The low 32 bits, little-endian. */
  int32(value: number): void {
    const buffer = this.room(4);
    for (let shift = 0; shift < 32; shift += 8) buffer[this.at++] = value >> shift;
  }

  byte(value: number): void {
    this.room(1)[this.at++] = value;
  }

  bytes(source: Uint8Array): void {
    if (source.length < SHORT_COPY) this.copy(source, 0, source.length);
    else {
      this.room(source.length).set(source, this.at);
      this.at += source.length;
    }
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

  /** The last `count` digits of a number below a billion, with leading zeros. */
  digits(value: number, count: number): void {
    const buffer = this.room(count);
    const start = this.at;
    let rest = value | 0;
    for (let at = start + count - 1; at >= start; at--) {
      const next = (rest / 10) | 0;
      buffer[at] = ZERO + rest - next * 10;
      rest = next;
    }
    this.at = start + count;
  }

  /** A safe integer, in decimal. */
  integer(value: number): void {
    if (value < 0) this.byte(0x2d);
    const size = Math.abs(value);
    if (size < BILLION) this.digits(size, digitsIn(size));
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
