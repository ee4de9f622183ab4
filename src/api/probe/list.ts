/** Maps the events that there are back to their source. */

import { commonEntry } from "../../arch/entry.ts";
import { Tag } from "../../binary/dwarf/constants.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import { type Definition, formatPlace, nameOf } from "../../engine/tracefs/definition.ts";
import { SondeError } from "../../model/errors.ts";
import { type CodePlace, codeAt } from "../event-place.ts";
import { matchingEvents } from "./index.ts";
import { type ProbeContext, ProbeSubjects } from "./subject.ts";

export interface ListedSite {
  /** GROUP:EVENT. */
  readonly name: string;
  /** Such as `fuse:fuse_do_open@fs/fuse/file.c with isdir`. */
  readonly description: string;
}

const KERNEL_FOLDER =
  /(?<=^|\/)(arch|block|certs|crypto|drivers|fs|init|io_uring|ipc|kernel|lib|mm|net|security|sound|virt)\//;

/** A kernel's files are named from the top of its tree: what is left of their paths after the unit's own top. */
function shortPath(file: string, { unit }: Die, inKernel: boolean): string {
  if (!inKernel) return file;
  const own = unit.lines.files.find((one) => one.endsWith(unit.name)) ?? unit.name;
  const top = own.slice(0, KERNEL_FOLDER.exec(own)?.index ?? 0);
  return file.slice(file.startsWith(top) ? top.length : 0);
}

/** `FUNC[:LINE|+OFFSET]`, and the source file if it is known. */
function pointAt(
  { subject: { binary, object }, address }: CodePlace,
  isReturn: boolean,
): [string, string?] | undefined {
  const symbol = binary.symbols.covering(address);
  const atEntry = symbol !== undefined && [symbol.address, commonEntry(binary, symbol.address)].includes(address);
  const scopes = (binary.dwarf?.scopesAt(address) ?? []).filter(({ tag }) => tag !== Tag.lexical_block);
  const die = atEntry || isReturn ? scopes.at(-1) : scopes[0];
  if (!die?.name || !die.declFile)
    return symbol && [atEntry ? symbol.name : `${symbol.name}+${address - symbol.address}`];
  const name = die.qualifiedName ?? die.name;
  const file = shortPath(die.declFile, die, object.kind !== "file");
  if (atEntry || address === die.entry) return [name, file];
  const row = binary.dwarf?.lineAt(address);
  const line = row?.file === die.declFile && row.address === address ? row.line - (die.declLine ?? Infinity) : 0;
  if (line > 0) return [`${name}:${line}`, file];
  if (!symbol) return undefined;
  const holder = scopes.at(-1)?.declFile;
  return [`${symbol.name}+${address - symbol.address}`, holder && shortPath(holder, die, object.kind !== "file")];
}

async function whereIs({ place, isReturn }: Definition, subjects: ProbeSubjects): Promise<string> {
  const suffix = isReturn ? "%return" : "";
  try {
    const code = await codeAt(place, (scope) => subjects.open(scope));
    const [point, file] = (code && pointAt(code, isReturn)) ?? [];
    if (code && point) {
      const { object } = code.subject;
      const source = `${point}${suffix}${file ? `@${file}` : ""}`;
      if (place.kind === "file") return `${source} in ${place.path}`;
      return object.kind === "module" ? `${object.name}:${source}` : source;
    }
  } catch (error) {
    // An event outlives its file, and is still listed.
    if (!(error instanceof SondeError)) throw error;
  }
  return formatPlace(place.kind === "file" ? { ...place, semaphore: undefined } : place).replace(/\+0$/, "") + suffix;
}

export async function listProbes(filters: readonly string[], context: ProbeContext): Promise<ListedSite[]> {
  const subjects = new ProbeSubjects(context);
  const listed = matchingEvents(filters).map(async (site) => {
    const names = site.arguments.map((argument) => argument.split("=", 1)[0]).join(" ");
    return { name: nameOf(site), description: (await whereIs(site, subjects)) + (names && ` with ${names}`) };
  });
  return Promise.all(listed);
}
