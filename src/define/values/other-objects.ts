/**
 * Finds, from a site in one object, where another is loaded. Only the loader's own words are read, and
 * each guess is checked against the object's build id, so a wrong one makes a value absent.
 */

import type { Binary } from "../../binary/binary.ts";
import { SegmentType } from "../../binary/elf/constants.ts";
import { binary, constant, type Expr, load, select, UNAVAILABLE } from "../../model/expression.ts";
import { ObjectMemory } from "./object-memory.ts";

const DT_DEBUG = 21n;
const DYNAMIC_ENTRY_SIZE = 16;

/** Offsets in `struct r_debug` and `struct link_map`, as <link.h> fixes them. */
const Loader = { firstMap: 8, bias: 0, next: 24 } as const;

/** The vDSO and preloaded libraries are in the loader's list too. */
const UNLISTED_OBJECTS = 3;

function word(address: Expr, offset = 0): Expr {
  return load(binary("add", address, offset), 8, "user");
}

function checked(object: Binary, guesses: readonly Expr[]): Expr | undefined {
  const { elf, buildId } = object;
  const id = Buffer.from(buildId ?? "", "hex");
  const note = elf.segments.find(
    (one) => one.type === SegmentType.note && object.bytesAt(one.address, one.fileSize)?.includes(id),
  );
  if (id.length < 8 || !note || guesses.length === 0) return undefined;
  const at = note.address + object.bytesAt(note.address, note.fileSize)!.indexOf(id);
  const isRight = (guess: Expr): Expr => binary("eq", word(guess, at), id.readBigInt64LE());
  return guesses.reduceRight<Expr>((others, guess) => select(isRight(guess), guess, others), UNAVAILABLE);
}

/** From a word that the loader bound, at start-up, to one of the object's symbols. */
function byImport(from: ObjectMemory, object: Binary): Expr | undefined {
  for (const name of from.object.dynamic.imports()) {
    const symbol = object.symbols
      .named(name)
      .find((one) => one.exported && !one.hidden && (one.kind === "function" || one.kind === "object"));
    const address = symbol && from.bound(name);
    if (address) return binary("sub", address, symbol.address);
  }
  return undefined;
}

/** The program's own `link_map`, which heads the list. */
function firstMap(from: ObjectMemory, objects: readonly Binary[]): Expr | undefined {
  if (from.object.dynamic.executable) {
    const segment = from.object.elf.segments.find((one) => one.type === SegmentType.dynamic);
    const entries = segment && from.object.bytesAt(segment.address, segment.fileSize);
    for (let at = 0; entries && at + DYNAMIC_ENTRY_SIZE <= entries.length; at += DYNAMIC_ENTRY_SIZE) {
      if (entries.readBigUInt64LE(at) === DT_DEBUG)
        return word(word(from.address(segment.address + at + 8)), Loader.firstMap);
    }
    return undefined;
  }
  // glibc refers to its loader's state, whose first word is that map.
  const libc = objects.find((one) => one.dynamic.imports().has("_rtld_global"));
  const bias = libc && (libc === from.object ? from.bias : byImport(from, libc));
  const state = libc && bias && new ObjectMemory(libc, bias).bound("_rtld_global");
  return state && word(state);
}

/** @param objects those of the target, in the loader's order */
export function biasOf(object: Binary, from: ObjectMemory, objects: readonly Binary[]): Expr | undefined {
  if (object.elf.kind === "executable") return checked(object, [constant(0)]);
  const imported = byImport(from, object);
  if (imported) return checked(object, [imported]);
  const position = objects.indexOf(object);
  const maps = [firstMap(from, objects)].filter((map) => map !== undefined);
  if (maps.length === 0) return undefined;
  while (position > 0 && maps.length <= position + UNLISTED_OBJECTS) maps.push(word(maps.at(-1)!, Loader.next));
  return checked(
    object,
    maps.slice(position).map((map) => word(map, Loader.bias)),
  );
}
