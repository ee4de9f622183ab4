/** Names the code at an address: its function, those inlined there, and their files and lines. */
import type { Address } from "../model/address.ts";
import type { StackFrame } from "../model/records.ts";
import type { Binary } from "./binary.ts";
import { demangle } from "./demangle.ts";
import { Tag } from "./dwarf/constants.ts";
import type { Die } from "./dwarf/types.ts";

export type SourceFrame = Omit<StackFrame, "address">;

/** C libraries define `malloc` as an alias of some `__libc_malloc`, and users know the former. */
export function frameName(binary: Binary, die: Die): string | undefined {
  const name = die.qualifiedName;
  const symbol = die.tag === Tag.subprogram && die.entry !== undefined ? binary.symbols.at(die.entry)[0] : undefined;
  if (!symbol || name === undefined) return name ?? (symbol && demangle(symbol.name));
  return symbol.exported && name.startsWith("_") && name.includes(symbol.name) ? symbol.name : name;
}

export function sourceFrame(
  name: string | undefined,
  file: string | undefined,
  line: number | undefined,
  inlined: boolean,
): SourceFrame {
  return { ...(name && { function: name }), ...(file && { file }), ...(line ? { line } : {}), inlined };
}

/** From symbols alone. A compiler's part or clone of a function goes by the function's name. */
export function symbolFrame(binary: Binary, address: Address): SourceFrame {
  const found = binary.symbols.covering(address);
  // In a stripped file, what follows a symbol without a size may be any number of nameless functions.
  const unsure = found?.size === 0 && found.address !== address && !binary.elf.section(".symtab") && !binary.dwarf;
  const symbol = unsure ? undefined : found?.name;
  const name = binary.go ? symbol : symbol?.replace(/(\.(cold|part|isra|constprop|lto_priv|llvm)(\.\d+)?)+$/, "");
  return sourceFrame(name && demangle(name), undefined, undefined, false);
}

/** Innermost first. For a caller, pass an address inside its call instruction. */
export function sourceFrames(binary: Binary, address: Address): SourceFrame[] {
  const { dwarf } = binary;
  const lines = dwarf?.unitAt(address)?.lines;
  const start = lines?.rowAt(address)?.address;
  const rows = start === undefined ? [] : lines!.rowsIn({ start, end: start + 1 });
  const functions =
    dwarf?.scopesAt(address).filter(({ tag }) => tag === Tag.subprogram || tag === Tag.inlined_subroutine) ?? [];
  // On entry nothing has run yet, not even a call that is inlined at the first instruction.
  const entered = functions.at(-1)?.entry === address;
  // Of the rows at one address, the last is the instruction's own, and so the one that fits the scopes.
  let { file, line } = (entered ? rows[0] : rows.at(-1)) ?? {};
  if (functions.length === 0) return [sourceFrame(symbolFrame(binary, address).function, file, line, false)];
  return (entered ? functions.slice(-1) : functions).map((die) => {
    const own = sourceFrame(frameName(binary, die), file, line, die.tag === Tag.inlined_subroutine);
    [file, line] = [die.callFile, die.callLine];
    return own;
  });
}
