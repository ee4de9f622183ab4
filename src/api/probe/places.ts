/** Says addresses of a file, the kernel or a module as the kernel's events take them, and back. */
import { commonEntry } from "../../arch/entry.ts";
import type { Binary } from "../../binary/binary.ts";
import type { ElfSymbol } from "../../binary/elf/types.ts";
import type { FetchSite } from "../../compile/tracefs/fetch.ts";
import type { Spot } from "../../define/spot.ts";
import type { EventPlace } from "../../engine/tracefs/definition.ts";
import { type Address, formatAddress } from "../../model/address.ts";
import { readKernelSymbols } from "../../target/kernel/symbols.ts";
import { ProbeFailure } from "./failure.ts";
import type { ProbeSubject } from "./subject.ts";

function isUnique(binary: Binary, { name }: ElfSymbol): boolean {
  return /^[A-Za-z_][\w.]*$/.test(name) && binary.symbols.named(name).length === 1;
}

/** A symbol that no other shares its name with, at or before an address in the same section. */
function anchor(
  { binary, namesOnly }: ProbeSubject,
  address: Address,
  fits = (_: ElfSymbol) => true,
): ElfSymbol | undefined {
  const serves = (symbol: ElfSymbol): boolean => isUnique(binary, symbol) && fits(symbol);
  const own = binary.symbols.covering(address);
  if (own && serves(own)) return own;
  if (namesOnly) return undefined;
  const section = binary.elf.sectionAt(address);
  return binary.symbols
    .all()
    .findLast((one) => one.address <= address && binary.elf.sectionAt(one.address) === section && serves(one));
}

/**
 * Where no unique symbol comes before a site. Of namesakes the kernel takes the first in the module's table, or
 * from 6.6 on refuses them, and within one section the linker keeps the table in the order of the code.
 */
function firstNamesake({ binary, namesOnly }: ProbeSubject, address: Address): ElfSymbol | undefined {
  const all = binary.symbols.named(binary.symbols.covering(address)?.name ?? "");
  const together = all.every((one) => binary.elf.sectionAt(one.address) === binary.elf.sectionAt(address));
  return together && !namesOnly ? all.toSorted((a, b) => a.address - b.address)[0] : undefined;
}

function fileOffset(binary: Binary, address: Address): number {
  const offset = binary.elf.offsetOf(address);
  if (offset !== undefined) return offset;
  throw new ProbeFailure("ENOENT", `${binary.name} holds nothing at ${formatAddress(address)}`);
}

/** Kernel sites count from `_text`, which tells same-named functions apart and survives randomisation. */
export function placeOf(subject: ProbeSubject, spot: Spot): EventPlace {
  const { binary, object, text } = subject;
  const address = spot.kind === "point" || spot.inlined ? spot.address : commonEntry(binary, spot.address);
  if (object.kind === "file") {
    const counter = spot.marker?.semaphore;
    const semaphore = counter !== undefined && { semaphore: fileOffset(binary, counter) };
    return { kind: "file", path: object.path, offset: fileOffset(binary, address), ...semaphore };
  }
  if (text !== undefined) return { kind: "symbol", symbol: "_text", offset: address - text };
  const symbol = anchor(subject, address) ?? firstNamesake(subject, address);
  if (!symbol)
    throw new ProbeFailure("ENOENT", `no symbol of ${binary.name} tells ${spot.function} from its namesakes`);
  const module = object.kind === "module" && { module: object.name };
  return { kind: "symbol", ...module, symbol: symbol.name, offset: address - symbol.address };
}

export function fetchSite(subject: ProbeSubject, site: Address): FetchSite {
  const { binary, object, text } = subject;
  const global = (address: Address): string | undefined => {
    // The kernel adds this to where the file would start if all of it were mapped as the site is.
    if (object.kind === "file") return `@+${address - site + fileOffset(binary, site)}`;
    if (text !== undefined) {
      const symbol = binary.symbols.covering(address);
      if (symbol && isUnique(binary, symbol)) return `@${symbol.name}+${address - symbol.address}`;
      return address >= text ? `@_text+${address - text}` : undefined;
    }
    // A fetch cannot name a module, and the kernel takes the first symbol of that name anywhere.
    const running = readKernelSymbols();
    const home = object.kind === "module" ? object.name : undefined;
    const near = anchor(subject, address, ({ name }) => running.named(name).every(({ module }) => module === home));
    return near && `@${near.name}+${address - near.address}`;
  };
  return { machine: binary.machine, kernel: object.kind !== "file", global };
}
