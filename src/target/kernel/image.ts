/** Makes a `Binary` of the running kernel's symbols alone, for when no vmlinux or module file is at hand. */
import { assembleBinary } from "../../binary/assemble.ts";
import type { Binary } from "../../binary/binary.ts";
import { SectionType, Sym } from "../../binary/elf/constants.ts";
import type { Elf, Machine, Section } from "../../binary/elf/types.ts";
import type { Address } from "../../model/address.ts";
import { isMarker, type KernelSymbol, LONGEST_FUNCTION } from "./symbols.ts";

const MACHINES: Readonly<Record<string, Machine>> = { arm64: "arm64", ppc64: "ppc64le" };
const SymbolType = { label: 0, object: 1, function: 2 } as const;
const Index = { text: 1, symbols: 2, strings: 3 } as const;

/** @param symbols by address */
function symbolTable(symbols: readonly KernelSymbol[]): Buffer {
  const table = Buffer.alloc(symbols.length * Sym.sizeOf);
  const view = new DataView(table.buffer, table.byteOffset);
  let [nameAt, next] = [1, 0];
  symbols.forEach(({ name, address, text }, index) => {
    while (next < symbols.length && symbols[next]!.address <= address) next++;
    const type = !text ? SymbolType.object : isMarker(name) ? SymbolType.label : SymbolType.function;
    const size = (symbols[next]?.address ?? Infinity) - address;
    const at = index * Sym.sizeOf;
    view.setUint32(at + Sym.name, nameAt, true);
    view.setUint8(at + Sym.info, type);
    view.setUint16(at + Sym.section, Index.text, true);
    view.setUint32(at + Sym.value, address, true);
    view.setInt32(at + Sym.value + 4, Math.floor(address / 2 ** 32), true);
    view.setUint32(at + Sym.size, type === SymbolType.function && size <= LONGEST_FUNCTION ? size : 0, true);
    nameAt += name.length + 1;
  });
  return table;
}

function section(index: number, fields: Partial<Section>): Section {
  const blank = { name: "", type: 0, flags: 0, address: 0, offset: 0, size: 0, link: 0, info: 0 };
  return { ...blank, index, allocated: false, writable: false, executable: false, ...fields };
}

/** Gives symbols whose addresses are hidden made-up ones, so that offsets within a function still mean something. */
export function spreadOut(symbols: readonly KernelSymbol[]): KernelSymbol[] {
  return symbols.map((symbol, index) => ({ ...symbol, address: (index + 1) * LONGEST_FUNCTION }));
}

/** @param symbols by address */
export function symbolsAsBinary(name: string, symbols: readonly KernelSymbol[], advice: string): Binary {
  const code = symbols.filter((symbol) => symbol.text);
  const [start, last] = [code[0]?.address ?? 0, code.at(-1)?.address ?? 0];
  const end = symbols.find(({ address }) => address > last)?.address ?? last + LONGEST_FUNCTION;
  const text = section(Index.text, {
    ...{ name: ".text", type: SectionType.nobits, address: start, size: end - start },
    ...{ allocated: true, executable: true },
  });
  const sections = [
    section(0, {}),
    text,
    section(Index.symbols, { name: ".symtab", type: SectionType.symtab, link: Index.strings }),
    section(Index.strings, { name: ".strtab" }),
  ];
  const contents = new Map<Section | string | undefined, Buffer>([
    [sections[Index.symbols], symbolTable(symbols)],
    [sections[Index.strings], Buffer.from(`\0${symbols.map((symbol) => symbol.name).join("\0")}\0`, "latin1")],
  ]);
  const isCode = (address: Address): boolean => address >= start && address < end;
  const nothing = (): undefined => undefined;
  const elf: Elf = {
    ...{ name, bytes: Buffer.alloc(0), machine: MACHINES[process.arch] ?? "x86-64", kind: "executable", entry: start },
    ...{ sections, segments: [], loads: [], notes: [], tls: undefined, interpreter: undefined, buildId: undefined },
    ...{ isCode, bytesAt: nothing, offsetOf: nothing, addressOfOffset: nothing, visited: nothing },
    section: (wanted) => sections.find((one) => one.name === wanted),
    sectionAt: (address) => (isCode(address) ? text : undefined),
    data: (which) => contents.get(which),
  };
  return assembleBinary(elf, "/proc/kallsyms", {
    debug: nothing,
    alternate: () => elf,
    split: nothing,
    advice: () => advice,
  });
}
