/** The kernel's compact type information: vmlinux's, or a module's, which carries on from it. */
import { Cursor, DamagedError, stringAt } from "../cursor.ts";
import {
  type BtfKind,
  type BtfMember,
  type BtfType,
  itemsOf,
  KINDS,
  kindOf,
  RECORD_HEADER,
  readType,
} from "./types.ts";

const MAGIC = 0xeb9f;
const VOID: BtfType = { kind: "void", name: "void" };

/** Chains of typedefs, and of anonymous members, are followed no further than this. */
export const DEPTH_LIMIT = 32;

export class Btf {
  /** Where each record starts, and the offset of its name. */
  private readonly starts: Uint32Array;
  private readonly names: Uint32Array;
  private readonly strings: Buffer;
  private readonly firstId: number;
  private readonly firstString: number;
  private readonly read = new Map<number, BtfType>();

  constructor(
    private readonly bytes: Buffer,
    readonly where: string,
    private readonly base?: Btf,
  ) {
    const header = new Cursor(bytes, where);
    if (header.u16() !== MAGIC) header.fail("no BTF header");
    header.skip(2);
    const size = header.u32();
    const section = (): Cursor => new Cursor(bytes, where, size + header.u32()).part(header.u32());
    const [types, strings] = [section(), section()];
    this.strings = bytes.subarray(strings.position, strings.end);
    this.firstId = base ? base.firstId + base.starts.length : 1;
    this.firstString = base?.strings.length ?? 0;
    [this.starts, this.names] = indexRecords(types);
  }

  type(id: number): BtfType {
    if (id < this.firstId) return this.base?.type(id) ?? VOID;
    let type = this.read.get(id);
    if (!type) {
      const start = this.starts[id - this.firstId];
      if (start === undefined) throw new DamagedError(this.where, `there is no type ${id}`);
      type = readType(new Cursor(this.bytes, this.where, start), (offset) => this.text(offset));
      this.read.set(id, type);
    }
    return type;
  }

  /** The ids of the types of a kind and a name. A module's do not include the kernel's. */
  findOwn(kind: BtfKind, name: string): number[] {
    const ids: number[] = [];
    for (const offset of this.offsetsOf(name)) {
      for (let at = this.names.indexOf(offset); at >= 0; at = this.names.indexOf(offset, at + 1)) {
        if (this.kindAt(at) === kind) ids.push(this.firstId + at);
      }
    }
    return ids;
  }

  find(kind: BtfKind, name: string): number | undefined {
    return this.findOwn(kind, name)[0] ?? this.base?.find(kind, name);
  }

  /** What is left without typedefs, qualifiers and tags. */
  resolve(id: number): BtfType {
    let type = this.type(id);
    for (let depth = 0; isAlias(type); depth++) {
      if (depth > DEPTH_LIMIT) throw new DamagedError(this.where, `type ${id} is its own alias`);
      type = this.type(type.type);
    }
    return type;
  }

  /** In bytes, of a path such as `thread.fsbase` in a struct. Members of anonymous members count too. */
  offsetOf(struct: string, path: string): number | undefined {
    let [holder, bitOffset] = [this.find("struct", struct), 0];
    for (const name of path.split(".")) {
      const member = holder === undefined ? undefined : this.member(holder, name, new Set());
      if (!member) return undefined;
      [holder, bitOffset] = [member.type, bitOffset + member.bitOffset];
    }
    return Math.floor(bitOffset / 8);
  }

  private member(holder: number, name: string, seen: Set<BtfType>): BtfMember | undefined {
    const type = this.resolve(holder);
    if ((type.kind !== "struct" && type.kind !== "union") || seen.has(type)) return undefined;
    seen.add(type);
    for (const member of type.members) {
      if (member.name === name) return member;
      const inner = member.name === "" ? this.member(member.type, name, seen) : undefined;
      if (inner) return { ...inner, bitOffset: member.bitOffset + inner.bitOffset };
    }
    return undefined;
  }

  private kindAt(index: number): BtfKind | undefined {
    return KINDS[kindOf(this.bytes.readUInt32LE(this.starts[index]! + 4)) - 1]?.[0];
  }

  private text(offset: number): string {
    if (this.base && offset < this.firstString) return this.base.text(offset);
    return stringAt(this.strings, offset - this.firstString, this.where);
  }

  /** Each string is stored once and whole, so a name has one offset here or in the base. */
  private offsetsOf(name: string): number[] {
    const whole = Buffer.from(`${name}\0`);
    const at = whole.equals(this.strings.subarray(0, whole.length)) ? 0 : this.strings.indexOf(`\0${name}\0`) + 1 || -1;
    return [...(at < 0 ? [] : [this.firstString + at]), ...(this.base?.offsetsOf(name) ?? [])];
  }
}

export function isAlias(type: BtfType): type is Extract<BtfType, { type: number }> {
  return ["typedef", "volatile", "const", "restrict", "typeTag"].includes(type.kind);
}

/** Records vary in length, so ids are known only after a pass over all of them. */
function indexRecords(cursor: Cursor): [starts: Uint32Array, names: Uint32Array] {
  const most = Math.floor((cursor.end - cursor.position) / RECORD_HEADER);
  const [starts, names] = [new Uint32Array(most), new Uint32Array(most)];
  let count = 0;
  for (; !cursor.done; count++) {
    starts[count] = cursor.position;
    names[count] = cursor.u32();
    const info = cursor.s32();
    const layout = KINDS[kindOf(info) - 1] ?? cursor.fail("an unknown kind of type");
    cursor.skip(4 + layout[1] + layout[2] * itemsOf(info));
  }
  return [starts.subarray(0, count), names.subarray(0, count)];
}
