import { expect, test } from "vitest";
import { addressOf } from "../../src/model/address.ts";
import { symbolsAsBinary } from "../../src/target/kernel/image.ts";
import { KernelSymbols } from "../../src/target/kernel/symbols.ts";

const symbols = new KernelSymbols(
  Buffer.from(`0000000000001000 A cpu_number
ffffffff81000000 T _text
ffffffff81000000 T startup
ffffffff81000100 t m_next
ffffffff81000180 T __pfx_next
ffffffff81000190 T next
ffffffff81000200 t m_next
ffffffff81000300 D jiffies
ffffffffc0000080 t lo_ioctl\t[loop]
ffffffffc0000000 t lo_open\t[loop]
`),
);
const TEXT = addressOf(0xffffffff81000000n);

test("a name finds each of its symbols and no other", () => {
  expect(symbols.text).toBe(TEXT);
  expect(symbols.named("m_next").map(({ address }) => address - TEXT)).toEqual([0x100, 0x200]);
  expect(symbols.named("next")).toHaveLength(1);
  expect(symbols.named("lo_open")).toMatchObject([{ module: "loop" }]);
});

test("a frame is named by its function, and a return address by the call before it", () => {
  const name = (address: number, isReturn = false) => symbols.frame(address, isReturn).function;
  expect([name(TEXT + 4), name(TEXT + 0x200), name(TEXT + 0x200, true)]).toEqual(["startup", "m_next", "next"]);
  expect([name(TEXT + 0x308), name(0x1004)]).toEqual([undefined, undefined]);
  expect(name(addressOf(0xffffffffc000007fn))).toBe("lo_open");
});

test("the symbols serve as a file, in which padding is no function", () => {
  const binary = symbolsAsBinary("kernel", symbols.of(undefined), "");
  const functions = binary.symbols.all().filter(({ kind }) => kind === "function");
  expect(functions.map(({ name, size }) => `${name} ${size}`)).toEqual([
    "startup 256",
    "m_next 128",
    "next 112",
    "m_next 256",
  ]);
  expect(binary.symbols.named("jiffies")).toMatchObject([{ kind: "object", address: TEXT + 0x300 }]);
});
