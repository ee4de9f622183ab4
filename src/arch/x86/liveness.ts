/** Whether code reads a register before it writes it. It needs iced-x86, which is slow to load. */
import type * as Iced from "iced-x86";
import type { Binary } from "../../binary/binary.ts";
import { type Address, addressOf } from "../../model/address.ts";
import { registersOf, X86 } from "../registers.ts";
import { LONGEST_INSTRUCTION } from "./decoder.ts";

const MOST_INSTRUCTIONS = 200;

/** `returned`: nothing reads it, but it is still there at a `ret`. `unused` also stands for "could not tell". */
export type Use = "read" | "returned" | "unused";

export function useOf(binary: Binary, from: Address, register: number): Use {
  const iced: typeof Iced = require("iced-x86");
  const { FlowControl, OpAccess, Register, RegisterExt } = iced;
  const general = registersOf("x86-64")
    .names.get(register)
    ?.replace(/^(?!r)/, "r");
  const wanted = Register[(general?.toUpperCase() ?? `ZMM${register - X86.xmm0}`) as keyof typeof Register];
  const factory = new iced.InstructionInfoFactory();
  const reached = new Set([from]);
  let use: Use = "unused";
  for (const address of reached) {
    const bytes = reached.size > MOST_INSTRUCTIONS ? undefined : binary.bytesAt(address, LONGEST_INSTRUCTION);
    if (!bytes) break;
    const decoder = new iced.Decoder(64, bytes, iced.DecoderOptions.None);
    decoder.ip = BigInt.asUintN(64, BigInt(address));
    const instruction = decoder.decode();
    const touched: Iced.UsedRegister[] = factory.info(instruction).usedRegisters();
    const accesses = touched
      .filter((one) => RegisterExt.fullRegister(one.register) === wanted)
      .map((one) => one.access);
    const flow = instruction.flowControl;
    // A push of a dead register only moves the stack pointer.
    const isPush = instruction.mnemonic === iced.Mnemonic.Push;
    if (!isPush && accesses.some((access) => access !== OpAccess.Write && access !== OpAccess.CondWrite)) return "read";
    if (accesses.includes(OpAccess.Write)) continue;
    if (flow === FlowControl.Return) use = "returned";
    if (flow === FlowControl.Next || flow === FlowControl.ConditionalBranch) reached.add(address + instruction.length);
    if (flow === FlowControl.UnconditionalBranch || flow === FlowControl.ConditionalBranch)
      reached.add(addressOf(instruction.nearBranchTarget));
  }
  return use;
}
