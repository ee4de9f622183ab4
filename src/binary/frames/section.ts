/** The entries of one .eh_frame or .debug_frame section. */
import type { Address } from "../../model/address.ts";
import { Cursor } from "../cursor.ts";
import { readMeasured } from "../dwarf/forms.ts";
import type { Elf } from "../elf/types.ts";
import { PointerEncoding, readEncoded, readLandingPads, readPointer } from "./pointers.ts";
import { rowsOf } from "./rows.ts";
import type { FrameEntry, FrameRow } from "./types.ts";

/** A CIE: what several functions share. */
interface Common {
  codeFactor: number;
  dataFactor: number;
  returnRegister: number;
  augmented: boolean;
  signal: boolean;
  pointerEncoding: number;
  dataEncoding: number;
  instructions: Cursor;
}

/** An entry of .debug_frame in DWARF's 32-bit format. */
const Plain = { start: 8, length: 16, size: 24 } as const;

/** A CIE's instructions are run for each function. Real ones have a few bytes. */
const COMMON_LIMIT = 1024;

const holds = ({ start, end }: FrameEntry, address: Address): boolean => address >= start && address < end;

const copyOf = ({ bytes, where, position, end }: Cursor): Cursor => new Cursor(bytes, where, position, end);

export class FrameSection {
  private readonly commons = new Map<number, Common>();
  private readonly made = new Map<number, FrameEntry | undefined>();

  /** @param origin where .eh_frame is loaded; .debug_frame is not */
  constructor(
    private readonly elf: Elf,
    private readonly bytes: Buffer,
    private readonly where: string,
    readonly origin: Address | undefined,
  ) {}

  private common(offset: number): Common {
    const known = this.commons.get(offset);
    if (known) return known;
    const { body, offsetSize } = readMeasured(new Cursor(this.bytes, this.where, offset));
    body.skip(this.origin === undefined ? offsetSize : 4);
    const [version, augmentation] = [body.u8(), body.string()];
    if (version >= 4) body.skip(2);
    const common: Common = {
      codeFactor: body.uleb(),
      dataFactor: body.sleb(),
      returnRegister: version === 1 ? body.u8() : body.uleb(),
      augmented: augmentation.startsWith("z"),
      signal: augmentation.includes("S"),
      pointerEncoding: PointerEncoding.absolute,
      dataEncoding: PointerEncoding.omitted,
      instructions: body,
    };
    const data = body.part(common.augmented ? body.uleb() : 0);
    for (const letter of common.augmented ? augmentation : "") {
      if (letter === "R") common.pointerEncoding = data.u8();
      else if (letter === "L") common.dataEncoding = data.u8();
      else if (letter === "P") readEncoded(data, data.u8());
    }
    if (body.end - body.position > COMMON_LIMIT) body.fail("too many instructions for all functions");
    this.commons.set(offset, common);
    return common;
  }

  /** Nothing for a CIE, or for code that the linker dropped. */
  entryAt(offset: number): FrameEntry | undefined {
    if (!this.made.has(offset)) this.made.set(offset, this.read(offset));
    return this.made.get(offset);
  }

  /** Reads an entry as far as its addresses. */
  private readStart(cursor: Cursor): { body: Cursor; common: Common; start: Address; end: Address } | undefined {
    const { body, offsetSize } = readMeasured(cursor);
    if (body.done) return undefined;
    const { origin } = this;
    const at = body.position;
    const link = origin === undefined && offsetSize === 8 ? body.address() : body.s32();
    if (link === (origin === undefined ? -1 : 0)) return undefined;
    const common = this.common(origin === undefined ? link : at - link);
    const start = readPointer(body, common.pointerEncoding, origin ?? 0);
    const end = start + readEncoded(body, common.pointerEncoding);
    return end > start && this.elf.isCode(start) ? { body, common, start, end } : undefined;
  }

  private read(offset: number): FrameEntry | undefined {
    const head = this.readStart(new Cursor(this.bytes, this.where, offset));
    if (!head) return undefined;
    const { body, common, start, end } = head;
    const { elf, origin } = this;
    const pointer = (cursor: Cursor, encoding = common.pointerEncoding): Address =>
      readPointer(cursor, encoding, origin ?? 0);
    const data = body.part(common.augmented ? body.uleb() : 0);
    const table = common.dataEncoding === PointerEncoding.omitted || data.done ? 0 : pointer(data, common.dataEncoding);
    let rows: readonly FrameRow[] | undefined;
    return {
      start,
      end,
      returnRegister: common.returnRegister,
      signal: common.signal,
      rows() {
        rows ??= rowsOf({
          ...common,
          start,
          end,
          common: copyOf(common.instructions),
          own: copyOf(body),
          readPointer: pointer,
        });
        return rows;
      },
      landingPads() {
        const bytes = table === 0 ? undefined : elf.bytesAt(table, Infinity);
        return bytes ? readLandingPads(new Cursor(bytes, `${elf.name} (.gcc_except_table)`), table, start) : [];
      },
    };
  }

  /** For .debug_frame: goes through the entries, and parses only those whose low address bits fit. */
  scanFor(address: Address): FrameEntry | undefined {
    const view = new DataView(this.bytes.buffer, this.bytes.byteOffset, this.bytes.length);
    const low = address | 0;
    for (let at = 0; at + Plain.size <= view.byteLength; at += 4 + view.getUint32(at, true)) {
      if (view.getInt32(at, true) === -1) return this.entries().findLast((one) => holds(one, address));
      if ((low - view.getInt32(at + Plain.start, true)) >>> 0 >= view.getUint32(at + Plain.length, true)) continue;
      const entry = this.entryAt(at);
      if (entry && holds(entry, address)) return entry;
    }
    return undefined;
  }

  /** Visits the code of each entry, with the offset for `entryAt`. */
  scan(visit: (start: Address, end: Address, offset: number) => void): void {
    for (const cursor = new Cursor(this.bytes, this.where); cursor.position + 4 <= cursor.end; ) {
      const offset = cursor.position;
      const head = this.readStart(cursor);
      if (head) visit(head.start, head.end, offset);
      // A length of 0 ends .eh_frame.
      else if (cursor.position === offset + 4 && this.origin !== undefined) return;
    }
  }

  entries(): FrameEntry[] {
    const found: FrameEntry[] = [];
    this.scan((_start, _end, offset) => found.push(this.entryAt(offset)!));
    return found;
  }
}
