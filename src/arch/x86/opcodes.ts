/** What follows each x86-64 opcode, and where control goes after it (Intel SDM volume 2, appendix A). */

export const Flow = {
  next: 0,
  jump: 1,
  /** A conditional jump, also `loop`, `jrcxz` and `xbegin`. */
  branch: 2,
  call: 3,
  indirectJump: 4,
  indirectCall: 5,
  return: 6,
  /** Execution does not go on in this function: `ud2`, `hlt`, `int3`, and far or privileged returns. */
  stop: 7,
} as const;
export type Flow = (typeof Flow)[keyof typeof Flow];

/** Bits of `Decoder.prefixes`. */
export const Prefix = {
  lock: 1,
  repne: 2,
  rep: 4,
  operandSize: 8,
  addressSize: 16,
  fs: 32,
  gs: 64,
  /** Also `notrack`. */
  ds: 128,
  /** cs, es or ss. */
  otherSegment: 256,
  /** VEX, EVEX or XOP. */
  vector: 512,
} as const;

export const PREFIX_BITS = new Uint16Array(256);
PREFIX_BITS[0xf0] = Prefix.lock;
PREFIX_BITS[0xf2] = Prefix.repne;
PREFIX_BITS[0xf3] = Prefix.rep;
PREFIX_BITS[0x66] = Prefix.operandSize;
PREFIX_BITS[0x67] = Prefix.addressSize;
PREFIX_BITS[0x64] = Prefix.fs;
PREFIX_BITS[0x65] = Prefix.gs;
PREFIX_BITS[0x3e] = Prefix.ds;
PREFIX_BITS[0x2e] = PREFIX_BITS[0x26] = PREFIX_BITS[0x36] = Prefix.otherSegment;

/** Values of `Decoder.opcode`: the map (1 for 0F, 2 for 0F 38, 3 for 0F 3A) times 256, plus the byte. */
export const Opcode = {
  addTo: 0x01,
  addFrom: 0x03,
  push: 0x50,
  pop: 0x58,
  movsxd: 0x63,
  shortBranch: 0x70,
  arithmeticByte: 0x80,
  arithmetic: 0x81,
  arithmeticShort: 0x83,
  movTo: 0x89,
  movFrom: 0x8b,
  lea: 0x8d,
  nop: 0x90,
  movImmediate: 0xb8,
  returnAndPop: 0xc2,
  return: 0xc3,
  storeImmediate: 0xc7,
  leave: 0xc9,
  int3: 0xcc,
  loopne: 0xe0,
  loope: 0xe1,
  loop: 0xe2,
  jrcxz: 0xe3,
  call: 0xe8,
  jump: 0xe9,
  shortJump: 0xeb,
  unaryByte: 0xf6,
  unary: 0xf7,
  /** `inc`, `dec`, `call`, `jmp` or `push`, by the ModRM byte. */
  indirect: 0xff,
  syscall: 0x105,
  endBranch: 0x11e,
  longNop: 0x11f,
  branch: 0x180,
} as const;

/**
 * The operands of the one-byte and the 0F map, 16 opcodes to a row.
 *
 *     .  none         m  ModRM              x  not valid in 64-bit mode
 *     b  imm8         B  ModRM, imm8        w  imm16         e  imm16, imm8
 *     z  imm16/32     Z  ModRM, imm16/32    v  imm16/32/64   o  an address
 *     j  rel8         J  rel32              r  ModRM that always names registers
 */
export const OPERANDS: string =
  "mmmmbzxxmmmmbzxx" +
  "mmmmbzxxmmmmbzxx" +
  "mmmmbzxxmmmmbzxx" +
  "mmmmbzxxmmmmbzxx" +
  "xxxxxxxxxxxxxxxx" +
  "................" +
  "xxxmxxxxzZbB...." +
  "jjjjjjjjjjjjjjjj" +
  "BZxBmmmmmmmmmmmm" +
  "..........x....." +
  "oooo....bz......" +
  "bbbbbbbbvvvvvvvv" +
  "BBw.xxBZe.w..bx." +
  "mmmmxxx.mmmmmmmm" +
  "jjjjbbbbJJxj...." +
  "x.xx..mm......mm" +
  // 0F
  "mmmmx.....x.xm.B" +
  "mmmmmmmmmmmmmmmm" +
  "rrrrxxxxmmmmmmmm" +
  "......x.xxxxxxxx" +
  "mmmmmmmmmmmmmmmm" +
  "mmmmmmmmmmmmmmmm" +
  "mmmmmmmmmmmmmmmm" +
  "BBBBmmm.mmmmmmmm" +
  "JJJJJJJJJJJJJJJJ" +
  "mmmmmmmmmmmmmmmm" +
  "...mBmmm...mBmmm" +
  "mmmmmmmmmmBmmmmm" +
  "mmBmBBBm........" +
  "mmmmmmmmmmmmmmmm" +
  "mmmmmmmmmmmmmmmm" +
  "mmmmmmmmmmmmmmmm";

/** The same for the maps from 2 on, in which all opcodes are alike. 8 to 10 are AMD's XOP maps. */
export const MAP_OPERANDS = "xxmBxmmxBmZ";

export const FLOWS = new Uint8Array(512);
FLOWS.fill(Flow.branch, Opcode.shortBranch, Opcode.shortBranch + 16);
FLOWS.fill(Flow.branch, Opcode.branch, Opcode.branch + 16);
FLOWS.fill(Flow.branch, Opcode.loopne, Opcode.jrcxz + 1);
FLOWS[Opcode.jump] = FLOWS[Opcode.shortJump] = Flow.jump;
FLOWS[Opcode.call] = Flow.call;
FLOWS[Opcode.return] = FLOWS[Opcode.returnAndPop] = Flow.return;
// int3, retf twice, iret, hlt, sysret, ud2, sysexit, ud1, ud0.
for (const opcode of [0xcc, 0xca, 0xcb, 0xcf, 0xf4, 0x107, 0x10b, 0x135, 0x1b9, 0x1ff]) FLOWS[opcode] = Flow.stop;

export const JUMP_SIZE = 5;
export const SHORT_JUMP_SIZE = 2;
/** No short jump starts further than this from its target. */
export const SHORT_JUMP_DISTANCE = 130;
