/** Finds what one of perf's samples says about its stack. Naming it takes binaries, so that is the caller's. */
import type { Address } from "../../model/address.ts";
import type { Format } from "../../model/payload.ts";
import { readAddress } from "../../model/perf-records.ts";
import type { SideRecord, Stack } from "../../model/records.ts";
import { BRANCH_INDEX, ChainContext, readCount, Sample } from "../layout.ts";
import { afterList, type FoundSample } from "./hits.ts";

export interface RawStack {
  readonly pid: number;
  /** Innermost first. All but the first of each are return addresses. */
  readonly kernel: readonly Address[];
  readonly user: readonly Address[];
  /** With `--call-graph dwarf`: x86-64's user registers by perf's numbers, and the stack from its pointer on. */
  readonly copy?: { readonly registers: readonly (Address | undefined)[]; readonly bytes: Buffer };
}

export type Place = Pick<Format, "object" | "address" | "function" | "file" | "line">;

/** Names addresses as of the side records that it has been given. */
export interface Namer {
  /** Gives the record back, a poke with its function. */
  add(side: SideRecord): SideRecord;
  place(pid: number, address: Address): Place;
  stack(raw: RawStack): Stack;
}

const BRANCH_SIZE = 24;
const CHAIN_LIMIT = 1024;

export function rawStack(sample: FoundSample, withCopy: boolean): RawStack {
  const { chunk, source, pid } = sample;
  const kernel: Address[] = [];
  const user: Address[] = [];
  const count = source.sampleType & Sample.callChain ? Math.min(chunk.words[sample.chain >> 2]! >>> 0, CHAIN_LIMIT) : 0;
  for (let index = 1; index <= count; index++) {
    const address = readAddress(chunk.data, sample.chain + index * 8);
    if (address > 0) user.push(address);
    else if (address < ChainContext.last) kernel.push(address);
  }
  if (kernel.length + user.length === 0 && source.ip > 0) {
    const address = readAddress(chunk.data, sample.start + source.ip);
    (address < 0 ? kernel : user).push(address);
  }
  const copy = withCopy && stackCopy(sample);
  return { pid, kernel, user, ...(copy && { copy }) };
}

function stackCopy({ chunk: { data, words }, source, rest, end }: FoundSample): RawStack["copy"] {
  const { sampleType } = source;
  if (!(sampleType & Sample.userRegisters && sampleType & Sample.userStack)) return undefined;
  let at = rest;
  if (sampleType & Sample.branches)
    at = afterList(words, at, end, BRANCH_SIZE) + (source.branchType & BRANCH_INDEX ? 8 : 0);
  // The registers follow their ABI, which is 0 for a kernel thread. The copy has its size before it, and the part in use after.
  const sizeAt = at + 8 + source.registers.length * 8;
  if (sizeAt + 8 > end || readCount(data, at) === 0) return undefined;
  const usedAt = sizeAt + 8 + readCount(data, sizeAt);
  if (usedAt === sizeAt + 8 || usedAt + 8 > end) return undefined;
  const registers: Address[] = [];
  for (const [index, number] of source.registers.entries()) registers[number] = readAddress(data, at + 8 + index * 8);
  return { registers, bytes: data.subarray(sizeAt + 8, Math.min(usedAt, sizeAt + 8 + readCount(data, usedAt))) };
}
