/** x86-64 code as text, in the syntax of gdb and objdump. iced-x86 takes 30 ms to load, so it is loaded on first use. */
import type * as Iced from "iced-x86";
import { type Address, addressOf } from "../../model/address.ts";

export interface Disassembled {
  readonly length: number;
  readonly text: string;
  /** Of a direct jump, branch or call. */
  readonly target?: Address;
}

let loaded: { readonly iced: typeof Iced; readonly formatter: Iced.Formatter } | undefined;

function load(): NonNullable<typeof loaded> {
  const iced: typeof Iced = require("iced-x86");
  const formatter = new iced.Formatter(iced.FormatterSyntax.Gas);
  formatter.uppercaseHex = false;
  formatter.branchLeadingZeros = false;
  formatter.ripRelativeAddresses = true;
  return { iced, formatter };
}

/** The instruction that the bytes start with, unless they are too few or no instruction. */
export function disassembleOne(bytes: Uint8Array, address: Address): Disassembled | undefined {
  loaded ??= load();
  const { iced, formatter } = loaded;
  const decoder = new iced.Decoder(64, bytes, iced.DecoderOptions.None);
  decoder.ip = BigInt.asUintN(64, BigInt(address));
  const instruction = decoder.decode();
  try {
    if (instruction.isInvalid) return undefined;
    const branches = instruction.opCount > 0 && instruction.op0Kind === iced.OpKind.NearBranch64;
    const target = branches && { target: addressOf(instruction.nearBranchTarget) };
    return { length: instruction.length, text: formatter.format(instruction), ...target };
  } finally {
    instruction.free();
    decoder.free();
  }
}
