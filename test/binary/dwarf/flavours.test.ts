import { expect, test } from "vitest";
import type { Binary } from "../../../src/binary/binary.ts";
import { At, Tag } from "../../../src/binary/dwarf/constants.ts";
import type { Die } from "../../../src/binary/dwarf/types.ts";
import { needs } from "../../support/needs.ts";
import { scratch, shell } from "../../support/run.ts";
import { open, SHOP } from "../inputs.ts";

const both = (compile: string, link = ""): string =>
  `${compile} -O2 -ffunction-sections -c item.cc main.cc; ${compile} -O2 ${link} -Wl,--gc-sections -o shop item.o main.o`;
const GCC = both("g++ -g");
const packed = (tool: string): string => `; ${tool} -e shop -o shop.dwp; rm *.dwo`;

const FLAVOURS: Record<string, [script: string, ...needs: string[]]> = {
  "gcc DWARF 5": [GCC],
  "gcc DWARF 2": [both("g++ -gdwarf-2")],
  "gcc DWARF 4 with gold": [both("g++ -gdwarf-4", "-fuse-ld=gold"), "ld.gold"],
  "gcc 64-bit DWARF": [both("g++ -g -gdwarf64")],
  "gcc LTO": [both("g++ -g -flto -fno-ipa-sra -fno-ipa-cp")],
  "gcc type units 4": [both("g++ -gdwarf-4 -fdebug-types-section")],
  "gcc type units 5": [both("g++ -g -fdebug-types-section")],
  "gcc split 5 with type units": [both("g++ -g -gsplit-dwarf -fdebug-types-section")],
  "gcc split 4 packaged": [both("g++ -gdwarf-4 -gsplit-dwarf -fdebug-types-section") + packed("dwp"), "dwp"],
  zlib: [`${GCC}; objcopy --compress-debug-sections=zlib shop`],
  "zlib, GNU's old way": [`${GCC}; objcopy --compress-debug-sections=zlib-gnu shop`],
  zstd: [`${GCC}; objcopy --compress-debug-sections=zstd shop`],
  dwz: [`${GCC}; cp shop twin; dwz -m common shop twin`, "dwz"],
  "dwz, DWARF 5's way": [`${GCC}; cp shop twin; dwz -5 -m common shop twin`, "dwz"],
  "clang DWARF 5 with lld": [both("clang++ -g", "-fuse-ld=lld"), "clang++", "ld.lld"],
  "clang DWARF 4 with LTO": [both("clang++ -gdwarf-4 -flto", "-fuse-ld=lld"), "clang++", "ld.lld"],
  "clang split 5 packaged": [
    both("clang++ -g -gsplit-dwarf -fdebug-types-section") + packed("llvm-dwp"),
    "clang++",
    "llvm-dwp",
  ],
};

function expectShop({ dwarf: maybe, symbols, frames }: Binary): void {
  const dwarf = maybe!;
  const [total, ...others] = dwarf.functionsNamed("total") as [Die];
  const { address } = symbols.named("_ZNK4shop4Item5totalEi")[0]!;
  expect([total.qualifiedName, total.entry, total.origin.unit.language, others]).toEqual([
    "shop::Item::total",
    address,
    "c++",
    [],
  ]);
  expect(dwarf.functionsNamed("_ZNK4shop4Item5totalEi")).toEqual([total]);
  expect([total.declFile?.split("/").at(-1), total.declLine]).toEqual(["item.cc", 5]);
  expect(dwarf.functionAt(address) === total).toBe(true);
  expect(total.unit.lines.rowsIn({ start: address, end: address + 1 })[0]).toMatchObject({ line: 5, view: 0 });

  const discount = total.children.find(({ name }) => name === "discount")!;
  const place = discount.locations(At.location)?.find(({ start, end }) => start <= address && address < end);
  expect([discount.type?.name, place?.operations]).toEqual(["int", [{ op: "reg", register: 4 }]]);

  const copies = dwarf.functionsNamed("tax");
  expect(copies.map((copy) => `${copy.callFile?.split("/").at(-1)}:${copy.callLine}`).sort()).toEqual([
    "item.cc:7",
    "main.cc:5",
  ]);
  for (const copy of copies) expect(dwarf.scopesAt(copy.ranges[0]!.start).includes(copy)).toBe(true);
  expect(dwarf.functionsWhere((name) => name === "tax").length).toBe(2);
  expect(
    dwarf
      .functionsNamed("scale")
      .map(({ qualifiedName }) => qualifiedName?.replace(" int", ""))
      .sort(),
  ).toEqual(["shop::scale<int>", "shop::scale<long>"]);
  expect(dwarf.functionsNamed("unused").length).toBe(0);

  const [item] = dwarf.typesNamed("Item");
  const members = item!.children.filter((child) => child.has(At.data_member_location)).map(({ name }) => name);
  expect([item!.qualifiedName, item!.number(At.byte_size), members]).toEqual([
    "shop::Item",
    24,
    ["count", "price", "label"],
  ]);
  const sink = dwarf
    .globalsNamed("sink")
    .map((die) => [die.qualifiedName, die.locations(At.location)?.[0]?.operations]);
  expect(sink).toEqual([["shop::sink", [{ op: "addr", address: symbols.named("_ZN4shop4sinkE")[0]!.address }]]]);
  expect(dwarf.unitsWithFile("item.cc").includes(total.unit)).toBe(true);
  expect(dwarf.unitsWithFile("tem.cc").length).toBe(0);

  const checkout = frames.entryAt(dwarf.functionsNamed("checkout")[0]!.entry!)!;
  expect(checkout.landingPads().map((pad) => dwarf.functionAt(pad)?.name)).toEqual(["checkout"]);
}

test.for(Object.entries(FLAVOURS))("%s gives the same answers", ([, [script, ...wanted]], context) => {
  needs(context, "g++", ...wanted);
  const folder = scratch(SHOP);
  shell(folder, script);
  expectShop(open(folder, "shop"));
});

test("Rust's functions are found with their modules and instances", (context) => {
  needs(context, "rustc");
  const source = `mod shop { #[inline(never)] pub fn scale<T: std::ops::Add<Output = T> + Copy>(value: T) -> T { value + value } }
    fn main() { let n = std::env::args().count(); println!("{} {}", shop::scale(n as u8), shop::scale(n as f64)); }`;
  const folder = scratch({ "app.rs": source });
  shell(folder, "rustc -g -O app.rs");
  const dwarf = open(folder, "app").dwarf!;
  const found = dwarf.functionsNamed("scale");
  expect(found.map(({ qualifiedName }) => qualifiedName).sort()).toEqual([
    "app::shop::scale<f64>",
    "app::shop::scale<u8>",
  ]);
  expect([found[0]!.unit.language, dwarf.lineAt(found[0]!.entry!)?.address]).toEqual(["rust", found[0]!.entry]);
  const walked = dwarf.functionsWhere((name) => /^drop_in_place(<|$)/.test(name));
  expect(dwarf.functionsNamed("drop_in_place").map(({ offset }) => offset)).toEqual(walked.map(({ offset }) => offset));
});

test("Go's functions are found, inlined too, with frames from .debug_frame", (context) => {
  needs(context, "go");
  const source = `package main
    type Cart struct{ n int }
    func twice(n int) int { println(n); return 2 * n }
    //go:noinline
    func (c *Cart) Add(n int) int { return c.n + twice(n) }
    func main() { println((&Cart{1}).Add(2)) }`;
  const folder = scratch({ "app.go": source });
  shell(folder, "go build -o app app.go");
  const { dwarf, frames, go } = open(folder, "app");
  const [add] = dwarf!.functionsNamed("main.(*Cart).Add") as [Die];
  expect([go, add.unit.language, dwarf!.lineAt(add.entry!)?.line]).toEqual([true, "go", 5]);
  expect(dwarf!.functionsNamed("main.twice").map(({ tag, parent }) => [tag, parent === add])).toEqual([
    [Tag.inlined_subroutine, true],
  ]);
  expect(frames.rowAt(add.entry!)?.cfa).toEqual({ kind: "register", register: 7, offset: 8 });
});
