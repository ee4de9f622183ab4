/** How attribute values are stored (DWARF 5, section 7.5.6). */
import type { Cursor } from "../cursor.ts";
import { Form } from "./constants.ts";

/** What the sizes of forms depend on. Addresses always have 8 bytes. */
export interface Dialect {
  readonly version: number;
  readonly offsetSize: 4 | 8;
}

const BY_SIZE: Readonly<Record<number, readonly number[]>> = {
  0: [Form.flag_present, Form.implicit_const],
  1: [Form.data1, Form.flag, Form.ref1, Form.strx1, Form.addrx1],
  2: [Form.data2, Form.ref2, Form.strx2, Form.addrx2],
  3: [Form.strx3, Form.addrx3],
  4: [Form.data4, Form.ref4, Form.ref_sup4, Form.strx4, Form.addrx4],
  8: [Form.addr, Form.data8, Form.ref8, Form.ref_sig8, Form.ref_sup8],
  16: [Form.data16],
};
const SIZES = new Int8Array(Form.addrx4 + 1).fill(-1);
for (const [size, forms] of Object.entries(BY_SIZE)) for (const form of forms) SIZES[form] = Number(size);

/** -1 if it depends on the value. */
export function sizeOfForm(form: number, dialect: Dialect): number {
  switch (form) {
    case Form.ref_addr:
      return dialect.version === 2 ? 8 : dialect.offsetSize;
    case Form.strp:
    case Form.sec_offset:
    case Form.line_strp:
    case Form.strp_sup:
    case Form.GNU_ref_alt:
    case Form.GNU_strp_alt:
      return dialect.offsetSize;
    default:
      return form < SIZES.length ? SIZES[form]! : -1;
  }
}

/** Reads the length that starts a block; -1 if the form is no block. */
export function blockLength(cursor: Cursor, form: number): number {
  if (form === Form.exprloc || form === Form.block) return cursor.uleb();
  if (form === Form.block1) return cursor.u8();
  if (form === Form.block2) return cursor.u16();
  return form === Form.block4 ? cursor.u32() : -1;
}

export function skipForm(cursor: Cursor, given: number, dialect: Dialect): void {
  const form = given === Form.indirect ? cursor.uleb() : given;
  switch (form) {
    case Form.string:
      cursor.skipString();
      return;
    case Form.sdata:
    case Form.udata:
    case Form.ref_udata:
    case Form.strx:
    case Form.addrx:
    case Form.loclistx:
    case Form.rnglistx:
    case Form.GNU_addr_index:
    case Form.GNU_str_index:
      cursor.uleb();
      return;
  }
  let size = sizeOfForm(form, dialect);
  if (size < 0) size = blockLength(cursor, form);
  if (size < 0) cursor.fail(`unknown form 0x${form.toString(16)}`);
  cursor.skip(size);
}

/** The unsigned number that a form stores: a constant, an offset or an index. */
export function readRaw(cursor: Cursor, form: number, dialect: Dialect): number {
  const size = sizeOfForm(form, dialect);
  return size < 0 ? cursor.uleb() : cursor.unsigned(size);
}

export function isStringIndex(form: number): boolean {
  return form === Form.strx || form === Form.GNU_str_index || (form >= Form.strx1 && form <= Form.strx4);
}

export function isAddressIndex(form: number): boolean {
  return form === Form.addrx || form === Form.GNU_addr_index || (form >= Form.addrx1 && form <= Form.addrx4);
}

export function isConstant(form: number): boolean {
  const fixed = form === Form.data1 || form === Form.data2 || form === Form.data4 || form === Form.data8;
  return fixed || form === Form.sdata || form === Form.udata || form === Form.implicit_const;
}

/** Whether it holds an offset from the start of its own unit. */
export function isLocalReference(form: number): boolean {
  return form >= Form.ref1 && form <= Form.ref_udata;
}

/** Reads the length that starts a unit or a table, and gives a cursor over what it measures. */
export function readMeasured(cursor: Cursor): { readonly body: Cursor; readonly offsetSize: 4 | 8 } {
  const length = cursor.u32();
  return length === 0xffffffff
    ? { body: cursor.part(cursor.u64()), offsetSize: 8 }
    : { body: cursor.part(length), offsetSize: 4 };
}
