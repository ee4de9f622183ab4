import { expect, test } from "vitest";
import { KprobeSlots } from "../../../src/engine/kernel/slots.ts";

const PAGE = -0x4000_0000;
const page = (name: string, address: number) =>
  ({ type: "symbol", time: 0, name, address, size: 4096, kind: "ool", registered: true }) as const;
const poke = (address: number, old: number, fresh: number) =>
  ({ type: "poke", time: 0, address, old: new Uint8Array(old), new: new Uint8Array(fresh) }) as const;

test("a run waits for the slots that its placing took, and for no other code", () => {
  const slots = new KprobeSlots([
    page("kprobe_insn_page", PAGE),
    page("ftrace_trampoline", PAGE + 4096),
    poke(PAGE + 4096, 0, 300),
    poke(PAGE + 15, 0, 7),
    poke(PAGE + 30, 0, 7),
    poke(PAGE + 30, 7, 0),
    poke(PAGE - 99, 1, 1),
  ]);
  slots.follow([poke(PAGE + 45, 0, 7), poke(PAGE - 99, 1, 1)]);
  expect(slots.remain).toBe(true);
  slots.follow([poke(PAGE + 15, 7, 0)]);
  expect(slots.remain).toBe(false);
});
