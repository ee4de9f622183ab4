/** The one bounds-checked reader under every parser. All data is little-endian. */
import { type Address, addressFromHalves } from "../model/address.ts";
import { SondeError } from "../model/errors.ts";

/** A file says something impossible. */
export class DamagedError extends SondeError {
  /** @param where the file and its section */
  constructor(where: string, what: string) {
    super(`${where} is damaged: ${what}`, "rebuild or reinstall the file");
  }
}

/** The longest LEB128 number that is read: room for 128 bits. */
const LEB_LIMIT = 19;

export class Cursor {
  readonly end: number;

  /** @param where names the bytes in errors */
  constructor(
    readonly bytes: Buffer,
    readonly where: string,
    public position = 0,
    end = bytes.length,
  ) {
    this.end = Math.min(end, bytes.length);
  }

  get done(): boolean {
    return this.position >= this.end;
  }

  fail(what: string): never {
    throw new DamagedError(this.where, `${what} at offset 0x${this.position.toString(16)}`);
  }

  /** Steps over `size` bytes, and gives where they start. */
  skip(size: number): number {
    const start = this.position;
    if (!(start >= 0 && size >= 0 && start + size <= this.end)) this.fail("the data ends early");
    this.position = start + size;
    return start;
  }

  u8(): number {
    return this.bytes[this.skip(1)]!;
  }

  u16(): number {
    const at = this.skip(2);
    return this.bytes[at]! | (this.bytes[at + 1]! << 8);
  }

  s32(): number {
    const { bytes } = this;
    const at = this.skip(4);
    return bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24);
  }

  u32(): number {
    return this.s32() >>> 0;
  }

  /** Exact up to 2^53: for sizes and offsets. */
  u64(): number {
    return this.u32() + this.u32() * 2 ** 32;
  }

  /** Also for a signed 64-bit number. */
  address(): Address {
    return addressFromHalves(this.u32(), this.u32());
  }

  big(): bigint {
    return this.bytes.readBigUInt64LE(this.skip(8));
  }

  unsigned(size: number): number {
    if (size === 4) return this.u32();
    if (size === 8) return this.u64();
    if (size < 1 || size > 6) this.fail(`a number of ${size} bytes`);
    return this.bytes.readUIntLE(this.skip(size), size);
  }

  signed(size: 1 | 2 | 4 | 8): number {
    return size === 8 ? this.address() : this.bytes.readIntLE(this.skip(size), size);
  }

  uleb(): number {
    let byte = this.u8();
    if (byte < 0x80) return byte;
    let value = byte & 0x7f;
    for (let scale = 0x80, count = 1; byte >= 0x80; scale *= 0x80) {
      if (++count > LEB_LIMIT) this.fail("an endless number");
      byte = this.u8();
      value += (byte & 0x7f) * scale;
    }
    return value;
  }

  sleb(): number {
    const start = this.position;
    const value = this.uleb();
    const length = this.position - start;
    if (length > 7) {
      this.position = start;
      return Number(this.bigLeb(true));
    }
    return this.bytes[this.position - 1]! & 0x40 ? value - 2 ** (7 * length) : value;
  }

  bigLeb(signed: boolean): bigint {
    const start = this.position;
    this.uleb();
    let value = 0n;
    for (let at = this.position - 1; at >= start; at--) value = (value << 7n) | BigInt(this.bytes[at]! & 0x7f);
    return signed ? BigInt.asIntN(7 * (this.position - start), value) : value;
  }

  /** A view of the next `size` bytes. */
  take(size: number): Buffer {
    const start = this.skip(size);
    return this.bytes.subarray(start, start + size);
  }

  /** A cursor over the next `size` bytes, with the same positions. */
  part(size: number): Cursor {
    const start = this.skip(size);
    return new Cursor(this.bytes, this.where, start, start + size);
  }

  skipString(): void {
    const { bytes, end } = this;
    let at = this.position;
    while (at < end && bytes[at]) at++;
    this.skip(at + 1 - this.position);
  }

  string(): string {
    const start = this.position;
    this.skipString();
    return this.bytes.toString("utf8", start, Math.min(this.position - 1, start + STRING_LIMIT));
  }
}

/** Names are cut after this many bytes. */
const STRING_LIMIT = 1 << 16;

/** The string at an offset of a string table. */
export function stringAt(table: Buffer, offset: number, where: string): string {
  return new Cursor(table, where, offset).string();
}
