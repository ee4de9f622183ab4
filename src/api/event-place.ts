/** Finds the code that a probe event, made by anyone, is placed on. */
import type { Subject } from "../define/subject.ts";
import type { EventPlace } from "../engine/tracefs/definition.ts";
import { type Address, addressOf } from "../model/address.ts";
import type { Scope } from "../model/request.ts";
import { readKernelSymbols } from "../target/kernel/symbols.ts";

export type Open = (scope: Scope) => Subject | Promise<Subject>;

export interface CodePlace {
  readonly subject: Subject;
  readonly address: Address;
}

/** Nothing if the file no longer has such a place, or the symbol is not one of a kind. */
export async function codeAt(place: EventPlace, open: Open): Promise<CodePlace | undefined> {
  if (place.kind === "file") {
    const subject = await open({ kind: "file", path: place.path });
    const address = subject.binary.elf.addressOfOffset(place.offset);
    return address === undefined ? undefined : { subject, address };
  }
  if (place.kind === "address") {
    const [symbols, running] = [readKernelSymbols(), addressOf(place.address)];
    const holder = symbols.covering(running);
    if (!holder) return undefined;
    if (holder.module) return { subject: await open({ kind: "module", name: holder.module }), address: running };
    return codeAt({ kind: "symbol", symbol: "_text", offset: running - symbols.text }, open);
  }
  const subject = await open(place.module ? { kind: "module", name: place.module } : { kind: "kernel" });
  const [symbol, ...namesakes] = subject.binary.symbols.named(place.symbol);
  if (symbol) return namesakes.length > 0 ? undefined : { subject, address: symbol.address + place.offset };
  // The kernel looks in every module for a symbol that comes without one.
  const module = place.module ? undefined : readKernelSymbols().named(place.symbol)[0]?.module;
  return module === undefined ? undefined : codeAt({ ...place, module }, open);
}
