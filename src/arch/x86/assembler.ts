/** A small x86-64 assembler: the integer instructions that trampolines and injected code are made of. */

// biome-ignore format: in encoding order
export const [rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13] as const;

/** A general register, by its number in the encoding. */
export type Gpr = number;
export type Size = 1 | 2 | 4 | 8;

export interface Memory {
  /** Without one, `offset` is an address, which is reached relative to the instruction pointer. */
  readonly base?: Gpr;
  readonly index?: Gpr;
  readonly offset: number;
}

/** 32 bits, sign-extended. */
export interface Immediate {
  readonly immediate: number;
}

export const at = (base: Gpr, offset = 0): Memory => ({ base, offset });
export const indexed = (base: Gpr, index: Gpr, offset = 0): Memory => ({ base, index, offset });
export const absolute = (address: number): Memory => ({ offset: address });
export const imm = (immediate: number): Immediate => ({ immediate });

export const Condition = { o: 0, b: 2, ae: 3, e: 4, ne: 5, be: 6, a: 7, s: 8, l: 12, ge: 13, le: 14, g: 15 } as const;
const ARITHMETIC = { add: 0, or: 1, and: 4, sub: 5, xor: 6, cmp: 7 } as const;
const SHIFT = { shl: 4, shr: 5, sar: 7 } as const;
const UNARY = { neg: 3, mul: 4, div: 6 } as const;
const PLAIN = {
  ret: [0xc3],
  retAndPop: [0xc2],
  syscall: [0x0f, 0x05],
  rdtsc: [0x0f, 0x31],
  pause: [0xf3, 0x90],
  pushf: [0x9c],
  popf: [0x9d],
  cld: [0xfc],
  repMovsb: [0xf3, 0xa4],
  lock: [0xf0],
  lahf: [0x9f],
  sahf: [0x9e],
  setoAl: [0x0f, 0x90, 0xc0],
  /** Overflows if `al` is 1, which undoes `setoAl`. */
  addAl127: [0x04, 0x7f],
} as const;

/** Opcodes with a register or an extension, and a second operand, in their ModRM byte. */
const Opcode = {
  store: 0x89,
  load: 0x8b,
  storeImmediate: 0xc7,
  lea: 0x8d,
  test: 0x85,
  arithmeticImmediate: 0x81,
  arithmeticShort: 0x83,
  shiftImmediate: 0xc1,
  shiftCl: 0xd3,
  unary: 0xf7,
  indirect: 0xff,
  imul: 0x0faf,
  imulImmediate: 0x69,
  zeroExtend1: 0x0fb6,
  zeroExtend2: 0x0fb7,
  xadd: 0x0fc1,
  cmpxchg: 0x0fb1,
  storeVector: 0x0f11,
  state: 0x0fae,
  rdpid: 0x0fc7,
  lsl: 0x0f03,
} as const;

const TRAPS = new Uint8Array(64).fill(0xcc);

const fitsByte = (value: number): boolean => value >= -128 && value < 128;
const isImmediate = (operand: Gpr | Memory | Immediate): operand is Immediate =>
  typeof operand === "object" && "immediate" in operand;

/** A place in the code, which may be jumped to before it is bound. */
export class Label {
  address?: number;
  readonly uses: number[] = [];
}

export class Assembler {
  private buffer = Buffer.allocUnsafe(2048);
  private length = 0;

  /** @param origin the address at which the code will run */
  constructor(readonly origin = 0) {}

  get here(): number {
    return this.origin + this.length;
  }

  get code(): Buffer {
    return this.buffer.subarray(0, this.length);
  }

  byte(value: number): void {
    if (this.length === this.buffer.length) this.grow(1);
    this.buffer[this.length++] = value;
  }

  bytes(values: ArrayLike<number>): void {
    if (this.length + values.length > this.buffer.length) this.grow(values.length);
    this.buffer.set(values, this.length);
    this.length += values.length;
  }

  private grow(more: number): void {
    this.buffer = Buffer.concat([this.buffer], 2 * (this.length + more));
  }

  /** Little-endian, in two's complement. */
  integer(value: number, size: Size): void {
    if (this.length + 8 > this.buffer.length) this.grow(8);
    const { buffer, length } = this;
    buffer[length] = value;
    buffer[length + 1] = value >> 8;
    buffer[length + 2] = value >> 16;
    buffer[length + 3] = value >> 24;
    this.length += size === 8 ? 4 : size;
    if (size === 8) this.integer(Math.floor(value / 2 ** 32), 4);
  }

  align(size: number): void {
    this.bytes(TRAPS.subarray(0, (size - (this.here % size)) % size));
  }

  bind(label = new Label()): Label {
    label.address = this.here;
    for (const end of label.uses) this.buffer.writeInt32LE(this.length - end, end - 4);
    return label;
  }

  /** The distance to `target` from the end of an instruction that has `after` more bytes. */
  relative(target: Label | number, after = 0): void {
    const address = typeof target === "number" ? target : target.address;
    const distance = address === undefined ? 0 : address - (this.here + 4 + after);
    if (distance !== (distance | 0)) throw new RangeError("a displacement does not fit in 32 bits");
    this.integer(distance, 4);
    if (address === undefined) (target as Label).uses.push(this.length);
  }

  /** A two-byte `size` is given its prefix, and a one-byte `size` the opcode before this one. */
  private encode(opcode: number, size: Size, field: number, operand: Gpr | Memory, after = 0): void {
    const direct = typeof operand === "number";
    const base = direct ? operand : (operand.base ?? 0);
    const index = direct ? undefined : operand.index;
    const rex = (size === 8 ? 8 : 0) | ((field >> 3) << 2) | (((index ?? 0) >> 3) << 1) | (base >> 3);
    if (size === 2) this.byte(0x66);
    if (rex !== 0 || size === 1) this.byte(0x40 | rex);
    if (opcode > 0xff) this.byte(opcode >> 8);
    this.byte(size === 1 ? opcode - 1 : opcode);
    const middle = (field & 7) << 3;
    if (direct) this.byte(0xc0 | middle | (base & 7));
    else if (operand.base === undefined) {
      this.byte(middle | rbp);
      this.relative(operand.offset, after);
    } else {
      const mode = operand.offset === 0 && (base & 7) !== rbp ? 0 : fitsByte(operand.offset) ? 1 : 2;
      const scaled = index !== undefined || (base & 7) === rsp;
      this.byte((mode << 6) | middle | (scaled ? rsp : base & 7));
      if (scaled) this.byte((((index ?? rsp) & 7) << 3) | (base & 7));
      if (mode !== 0) this.integer(operand.offset, mode === 1 ? 1 : 4);
    }
  }

  /** An opcode that has the register in its low bits. */
  private encodeShort(opcode: number, register: Gpr, wide = false): void {
    if (wide || register > 7) this.byte(0x40 | (wide ? 8 : 0) | (register >> 3));
    this.byte(opcode | (register & 7));
  }

  emit(...names: (keyof typeof PLAIN)[]): void {
    for (const name of names) this.bytes(PLAIN[name]);
  }

  /** Leaves the flags alone. */
  set(to: Gpr, value: number | bigint): void {
    const wide = value < 0 || value > 0xffffffff;
    this.encodeShort(0xb8, to, wide);
    if (typeof value === "number") this.integer(value, wide ? 8 : 4);
    else for (const shift of wide ? [0n, 32n] : [0n]) this.integer(Number(BigInt.asIntN(32, value >> shift)), 4);
  }

  /** Zero-extends. */
  load(to: Gpr, from: Gpr | Memory, size: Size = 8): void {
    if (size >= 4) this.encode(Opcode.load, size, to, from);
    else this.encode(size === 1 ? Opcode.zeroExtend1 : Opcode.zeroExtend2, 8, to, from);
  }

  store(to: Gpr | Memory, from: Gpr | Immediate, size: Size = 8): void {
    if (isImmediate(from)) {
      const width = size === 8 ? 4 : size;
      this.encode(Opcode.storeImmediate, size, 0, to, width);
      this.integer(from.immediate, width);
    } else this.encode(Opcode.store, size, from, to);
  }

  lea(to: Gpr, from: Memory): void {
    this.encode(Opcode.lea, 8, to, from);
  }

  /** At most one operand is in memory. */
  op(name: keyof typeof ARITHMETIC, to: Gpr | Memory, from: Gpr | Memory | Immediate, size: 2 | 4 | 8 = 8): void {
    const kind = ARITHMETIC[name];
    if (isImmediate(from)) {
      const width = fitsByte(from.immediate) ? 1 : size === 2 ? 2 : 4;
      this.encode(width === 1 ? Opcode.arithmeticShort : Opcode.arithmeticImmediate, size, kind, to, width);
      this.integer(from.immediate, width);
    } else if (typeof from === "number") this.encode(kind * 8 + 1, size, from, to);
    else this.encode(kind * 8 + 3, size, to as Gpr, from);
  }

  test(left: Gpr | Memory, right: Gpr | Immediate, size: 4 | 8 = 8): void {
    if (isImmediate(right)) {
      this.encode(Opcode.unary, size, 0, left, 4);
      this.integer(right.immediate, 4);
    } else this.encode(Opcode.test, size, right, left);
  }

  /** Without a count, by `cl`. */
  shift(name: keyof typeof SHIFT, to: Gpr, count?: number): void {
    this.encode(count === undefined ? Opcode.shiftCl : Opcode.shiftImmediate, 8, SHIFT[name], to);
    if (count !== undefined) this.byte(count);
  }

  unary(name: keyof typeof UNARY, operand: Gpr | Memory): void {
    this.encode(Opcode.unary, 8, UNARY[name], operand);
  }

  multiply(to: Gpr, by: Gpr | Memory | Immediate): void {
    if (isImmediate(by)) {
      this.encode(Opcode.imulImmediate, 8, to, to);
      this.integer(by.immediate, 4);
    } else this.encode(Opcode.imul, 8, to, by);
  }

  atomic(name: "xadd" | "cmpxchg", to: Memory, from: Gpr): void {
    this.emit("lock");
    this.encode(Opcode[name], 8, from, to);
  }

  /** Pushes the word that lies this many bytes after the instruction. */
  pushWordAfter(distance: number): void {
    this.push(absolute(this.here + 6 + distance));
  }

  push(value: Gpr | Memory | Immediate): void {
    if (isImmediate(value)) {
      this.byte(0x68);
      this.integer(value.immediate, 4);
    } else if (typeof value === "number") this.encodeShort(0x50, value);
    else this.encode(Opcode.indirect, 4, 6, value);
  }

  pop(to: Gpr): void {
    this.encodeShort(0x58, to);
  }

  jump(target: Label | number): void {
    this.byte(0xe9);
    this.relative(target);
  }

  jumpIf(condition: number, target: Label | number): void {
    this.bytes([0x0f, 0x80 | condition]);
    this.relative(target);
  }

  /** Compares, and jumps if the condition holds. */
  branch(
    condition: keyof typeof Condition,
    left: Gpr | Memory,
    right: Gpr | Memory | Immediate,
    target: Label,
    size: 4 | 8 = 8,
  ): void {
    this.op("cmp", left, right, size);
    this.jumpIf(Condition[condition], target);
  }

  /** Leaves the flags alone. */
  moveStack(bytes: number): void {
    if (bytes !== 0) this.lea(rsp, at(rsp, bytes));
  }

  call(target: Label | number): void {
    this.byte(0xe8);
    this.relative(target);
  }

  indirect(name: "call" | "jump", target: Gpr | Memory): void {
    this.encode(Opcode.indirect, 4, name === "call" ? 2 : 4, target);
  }

  storeVector(to: Memory, xmm: number): void {
    this.encode(Opcode.storeVector, 4, xmm, to);
  }

  fxsave(to: Memory): void {
    this.encode(Opcode.state, 8, 0, to);
  }

  readSegmentBase(to: Gpr, segment: "fs" | "gs"): void {
    this.byte(0xf3);
    this.encode(Opcode.state, 8, segment === "fs" ? 0 : 1, to);
  }

  rdpid(to: Gpr): void {
    this.byte(0xf3);
    this.encode(Opcode.rdpid, 4, 7, to);
  }

  segmentLimit(to: Gpr, selector: Gpr): void {
    this.encode(Opcode.lsl, 4, to, selector);
  }
}
