/** Which functions a jump through a word that the loader fills in can go to, in whichever file. */
import type { Binary } from "../../binary/binary.ts";
import type { ElfSymbol } from "../../binary/elf/types.ts";
import type { Address } from "../../model/address.ts";
import { choicesOf } from "../functions/ifunc.ts";

export interface CodeAddress {
  readonly binary: Binary;
  readonly address: Address;
}

/**
 * Nothing if the program itself may write the word, or if its target is not known.
 * @param loaded the target's files, in the order in which the loader searches them
 */
export function calleesThrough(binary: Binary, slot: Address, loaded: Iterable<Binary>): CodeAddress[] | undefined {
  const relocation = binary.dynamic.relocationAt(slot);
  if (!relocation || binary.elf.sectionAt(slot)?.name.startsWith(".got") === false) return undefined;
  const { kind, addend, symbol: name, version } = relocation;
  if (kind === "relative") return [{ binary, address: addend }];
  if (kind === "ifunc") return chosen(binary, addend);
  if (kind !== "symbol" || name === undefined) return undefined;
  const fits = (one: ElfSymbol) => one.exported && (version && one.version ? one.version === version : !one.hidden);
  for (const files of [loaded, [binary]]) {
    for (const file of files) {
      const symbol = file.symbols.named(name).find(fits);
      if (symbol)
        return symbol.kind === "ifunc" ? chosen(file, symbol.address) : [{ binary: file, address: symbol.address }];
    }
  }
  return undefined;
}

function chosen(binary: Binary, resolver: Address): CodeAddress[] | undefined {
  const choices = choicesOf(binary, resolver);
  return typeof choices === "string" ? undefined : choices.map((address) => ({ binary, address }));
}
