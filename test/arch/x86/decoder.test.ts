import fs from "node:fs";
import path from "node:path";
import { DecoderOptions, FlowControl, Decoder as Iced, Instruction } from "iced-x86";
import { expect, test } from "vitest";
import { Decoder } from "../../../src/arch/x86/decoder.ts";
import { Flow } from "../../../src/arch/x86/opcodes.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";

const FLOWS = new Map<number, Flow[]>([
  [FlowControl.Next, [Flow.next, Flow.stop]],
  [FlowControl.UnconditionalBranch, [Flow.jump]],
  [FlowControl.IndirectBranch, [Flow.indirectJump]],
  [FlowControl.ConditionalBranch, [Flow.branch]],
  [FlowControl.Return, [Flow.return, Flow.stop, Flow.next]],
  [FlowControl.Call, [Flow.call, Flow.next]],
  [FlowControl.IndirectCall, [Flow.indirectCall]],
  [FlowControl.Exception, [Flow.stop]],
]);

/** Where the two decoders differ on the instructions that iced-x86 finds valid, and how many those were. */
function compare(code: Uint8Array): { valid: number; differences: string[] } {
  const start = 0x1_0000_0000;
  const iced = new Iced(64, code, DecoderOptions.None);
  iced.ip = BigInt(start);
  const theirs = new Instruction();
  const ours = new Decoder(code, start);
  const differences: string[] = [];
  let valid = 0;
  while (iced.canDecode && differences.length < 10) {
    const at = iced.position;
    iced.decodeOut(theirs);
    if (theirs.isInvalid) continue;
    valid++;
    const direct = () => ours.flow === Flow.jump || ours.flow === Flow.call || theirs.isJccShortOrNear;
    const same =
      ours.decode(start + at) &&
      ours.length === theirs.length &&
      FLOWS.get(theirs.flowControl)?.includes(ours.flow) !== false &&
      (!direct() || ours.target === Number(theirs.nearBranchTarget)) &&
      ours.ripRelative === theirs.isIpRelMemoryOperand &&
      (!ours.ripRelative || ours.target % 2 ** 32 === Number(theirs.ipRelMemoryAddress % 2n ** 32n));
    if (!same) differences.push(`${Buffer.from(code.subarray(at, at + theirs.length)).toString("hex")} ${theirs}`);
  }
  return { valid, differences };
}

test.for(["libc.so.6", "libstdc++.so.6", "libm.so.6"])("agrees with iced-x86 on all of %s", (name, context) => {
  const library = `/usr/lib/x86_64-linux-gnu/${name}`;
  needs(context, "objcopy", library);
  const folder = scratch();
  shell(folder, `objcopy -O binary -j .text ${library} text`);
  const { valid, differences } = compare(fs.readFileSync(path.join(folder, "text")));
  expect(differences).toEqual([]);
  expect(valid).toBeGreaterThan(50_000);
});

test("agrees with iced-x86 on random bytes", () => {
  let state = 1;
  const code = Uint8Array.from({ length: 1_500_000 }, () => {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    return (state & 0xf000) === 0 ? [0x0f, 0x62, 0xc4, 0x66][(state >> 16) & 3]! : state >>> 24;
  });
  const { valid, differences } = compare(code);
  expect(differences).toEqual([]);
  expect(valid).toBeGreaterThan(200_000);
});

test("refuses an instruction that is cut short or too long", () => {
  const call = Uint8Array.of(0xe8, 1, 0, 0, 0);
  expect(new Decoder(call, 0).decode(0)).toBe(true);
  expect(new Decoder(call.subarray(0, 4), 0).decode(0)).toBe(false);
  expect(new Decoder(call, 0).decode(5)).toBe(false);
  expect(new Decoder(Uint8Array.of(...Array(15).fill(0x66), 0x90), 0).decode(0)).toBe(false);
});
