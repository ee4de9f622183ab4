import { expect, test } from "vitest";
import { placeText } from "../../../src/model/code.ts";
import type { CodeSymbol, Poke, SideRecord } from "../../../src/model/records.ts";
import { codeAt, hexOf } from "../../../src/view/code/listing.ts";
import { codeReport } from "../../../src/view/code/report.ts";
import { CodeTimeline } from "../../../src/view/code/timeline.ts";

const TEXT = -0x7f00_0000;
const SLOTS = -0x3f00_0000;
const TRAMPOLINES = SLOTS + 0x1000;
/** `mov %rsp,%rbp; sub $0x10,%rsp; call .+5; ret` */
const BODY = "4889e54883ec10e800000000c3";

const bytes = (hex: string) => new Uint8Array(Buffer.from(hex, "hex"));
const poke = (address: number, old: string, fresh: string, more: Partial<Poke> = {}): Poke => ({
  type: "poke",
  time: 0,
  address,
  old: bytes(old),
  new: bytes(fresh),
  ...more,
});
const page = (name: string, address: number, registered = true): CodeSymbol => ({
  type: "symbol",
  time: 0,
  name,
  address,
  size: 4096,
  kind: "ool",
  registered,
});
const image = (name: string, address: number) => ({ function: { name, address, size: 13, bytes: bytes(BODY) } });

/** The bytes, and after them a jump, when they lie at an address. */
function thenJump(address: number, hex: string, target: number): string {
  const distance = Buffer.alloc(4);
  distance.writeInt32LE(target - (address + hex.length / 2 + 5));
  return `${hex}e9${distance.toString("hex")}`;
}

/** Each record's time is its position, counting from 1. */
function replay(records: SideRecord[]): CodeTimeline {
  const timeline = new CodeTimeline();
  for (const [index, record] of records.entries()) timeline.add({ ...record, time: index + 1 });
  return timeline;
}

function lives(timeline: CodeTimeline): string[] {
  return codeReport(timeline).probes.map(
    ({ place, changes }) => `${placeText(place)}: ${changes.map(({ step }) => step).join(" ")}`,
  );
}

function optimised(address: number, name: string, slot = SLOTS, trampoline = TRAMPOLINES) {
  const copy = thenJump(slot, "4889e5", address + 3);
  const detour = thenJump(trampoline, `${"90".repeat(30)}4889e54883ec10`, address + 7);
  const jump = thenJump(address, "", trampoline);
  return {
    slot: poke(slot, "", copy),
    trampoline: poke(trampoline, "", detour),
    breakpoint: poke(address, "48", "cc", image(name, address)),
    jump: poke(address, "cc89e54883", jump),
    unjump: poke(address, jump, "cc89e54883"),
    restore: poke(address, "cc", "48"),
    "free-trampoline": poke(trampoline, detour, ""),
    "free-slot": poke(slot, copy, ""),
  };
}

const PAGES = [page("kprobe_insn_page", SLOTS), page("kprobe_optinsn_page", TRAMPOLINES)];
const EIGHT = Object.keys(optimised(TEXT, "f")).join(" ");

test("probes with the same instruction keep their own slots, whatever the order, and reused slots start new lives", () => {
  const [f, g, h] = [
    optimised(TEXT, "f"),
    optimised(TEXT + 64, "g", SLOTS + 16, TRAMPOLINES + 128),
    optimised(TEXT + 128, "h"),
  ];
  const [first, second] = [Object.values(f), Object.values(g)];
  const records = [...first.slice(0, 2), ...second, ...first.slice(2), ...Object.values(h), ...first];
  const expected = ["f", "g", "h", "f"].map((name) => `${name}: ${EIGHT}`);
  expect(lives(replay([...PAGES, ...records]))).toEqual(expected);
  expect(lives(replay(records))).toEqual(expected);
});

test("the trampoline may come after the breakpoint, and a probe may flip and be armed twice", () => {
  const f = optimised(TEXT, "f");
  const order = [
    "slot",
    "breakpoint",
    "trampoline",
    "jump",
    "unjump",
    "jump",
    "unjump",
    "restore",
    "breakpoint",
    "restore",
    "free-trampoline",
    "free-slot",
  ] as const;
  expect(lives(replay([...PAGES, ...order.map((step) => f[step])]))).toEqual([`f: ${order.join(" ")}`]);
});

test("a slot without a jump back is matched by its instruction", () => {
  const [other, call] = [poke(SLOTS, "", "e811000000cc"), poke(SLOTS + 16, "", "e800000000cc")];
  const armed = [
    poke(TEXT + 7, "e8", "cc", image("f", TEXT)),
    poke(TEXT + 7, "cc", "e8"),
    poke(SLOTS + 16, "e800000000cc", ""),
  ];
  const timeline = replay([...PAGES, other, call, ...armed]);
  expect(lives(timeline)).toEqual(["f+7: slot breakpoint restore free-slot"]);
  expect(codeReport(timeline).unrelated.map(({ address }) => address)).toEqual([SLOTS]);
});

test("bytes and names are those of the moment, and a freed page keeps nothing", () => {
  const records = [
    ...PAGES,
    ...Object.values(optimised(TEXT, "f")),
    page("kprobe_insn_page", SLOTS, false),
    page("ftrace_trampoline", SLOTS),
  ];
  const timeline = replay(records);
  const first = (address: number) => records.map((_, time) => hexOf(timeline.bytesAt(address, time + 1, 1))).join(" ");
  expect(first(TEXT)).toBe("48 48 48 48 cc e9 cc 48 48 48 48 48");
  expect(first(SLOTS)).toBe("?? ?? 48 48 48 48 48 48 48 ?? ?? ??");
  expect([0, 5, 11.5, 12].map((time) => timeline.symbolAt(SLOTS + 9, time)?.name)).toEqual([
    undefined,
    "kprobe_insn_page",
    undefined,
    "ftrace_trampoline",
  ]);
  expect(codeAt(timeline, TEXT, 6, 13).map(({ text }) => text)).toEqual([
    "jmp 0xffffffffc1001000 <kprobe_optinsn_page>",
    "(rest of a replaced instruction)",
    "call 0xffffffff8100000c <f+12>",
    "ret",
  ]);
});

test("a poke that finds other bytes than were left is a gap, and the bytes before it are not known", () => {
  const { breakpoint, unjump } = optimised(TEXT, "f");
  const timeline = replay([breakpoint, PAGES[0]!, unjump]);
  expect(codeReport(timeline).probes[0]!.changes.map(({ gap }) => gap)).toEqual([undefined, "cc????????"]);
  expect(hexOf(timeline.bytesAt(TEXT, 2, 1))).toBe("??");
});

test("ftrace's site is a probe only in a function that was probed, and a static key never is", () => {
  const records = [
    poke(TEXT, "0f1f440000", "e800001000", image("f", TEXT)),
    poke(TEXT + 7, "0f1f440000", "e900000000"),
  ];
  expect(codeReport(replay(records)).unrelated.map(({ step }) => step)).toEqual(["ftrace", "other"]);
  const format = { event: "f", function: "f", kind: "entry", fields: [], size: 8 } as const;
  expect(codeReport(replay(records), [format]).probes).toMatchObject([
    { place: { symbol: "f" }, changes: [{ step: "ftrace" }] },
  ]);
});

test("a child has its parent's patches until it maps other code", () => {
  const mapping = {
    type: "mapping",
    time: 0,
    pid: 2,
    start: 0x1000,
    end: 0x2000,
    offset: 0,
    name: "/bin/other",
  } as const;
  const fork = { type: "fork", time: 0, pid: 2, parent: 1 } as const;
  const timeline = replay([poke(0x1000, "48", "eb", { pid: 1 }), fork, poke(0x1000, "eb", "48", { pid: 1 }), mapping]);
  expect([1, 2].map((pid) => [2, 3, 4].map((time) => hexOf(timeline.bytesAt(0x1000, time, 1, pid))).join(" "))).toEqual(
    ["eb 48 48", "eb eb ??"],
  );
});
