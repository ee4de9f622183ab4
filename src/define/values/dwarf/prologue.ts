/** Finds a parameter at the first instruction from where the debug information has it once the prologue has run. */

import { type Bytes, bytesOf, frameOffset, Prologue, wordFrom } from "../../../arch/x86/prologue.ts";
import { At } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { Address } from "../../../model/address.ts";
import { binary, type Expr, extend } from "../../../model/expression.ts";
import { VALUE_SIZE_LIMIT } from "../../../model/types.ts";
import { filledIn, inMemory, type Location, type Part } from "../operand.ts";
import { isFrameSlot } from "./location-lists.ts";
import { SiteFrame } from "./site-frame.ts";

const LONGEST_PROLOGUE = 4096;

/** Where the body starts: before that, a place in the frame may not have been written. */
export function bodyStart(subprogram: Die): Address | undefined {
  const { entry } = subprogram;
  const range = subprogram.ranges.find(({ start, end }) => entry !== undefined && start <= entry && entry < end);
  const rows = range ? subprogram.unit.lines.rowsIn(range) : [];
  return (rows.find((row) => row.prologueEnd) ?? rows.find((row, index) => index > 0 && row.statement))?.address;
}

function partsFrom(bytes: Bytes, at: number): Part[] {
  const parts: Part[] = [];
  for (let start = 0; start < bytes.length; ) {
    let end = start;
    while (bytes[end] && end - start < 8 && bytes[end]!.word === bytes[start]!.word) end++;
    if (end > start)
      parts.push({
        at: at + start * 8,
        width: (end - start) * 8,
        word: wordFrom(bytes.slice(start, end), end - start)!,
      });
    start = Math.max(end, start + 1);
  }
  return parts;
}

class Rewinder {
  constructor(private readonly prologue: Prologue) {}

  private bytes(expr: Expr): Bytes {
    // An unfinished prologue's locations are already in terms of the entry's registers.
    if (expr.op === "register" && this.prologue.complete)
      return this.prologue.register(expr.number).slice(expr.word ? 8 : 0);
    const word = this.word(expr);
    return word ? bytesOf(word) : [];
  }

  private word(expr: Expr): Expr | undefined {
    if (expr.op === "register") return this.prologue.complete ? wordFrom(this.bytes(expr)) : expr;
    if (expr.op === "entry") return expr.value;
    if (expr.op === "select") return undefined;
    if (expr.op === "binary") {
      const [left, right] = [this.word(expr.left), this.word(expr.right)];
      return left && right && binary(expr.operator, left, right);
    }
    if (expr.op !== "load") return expr;
    const address = this.word(expr.address);
    const stored = address && wordFrom(this.prologue.memory(address, expr.size), expr.size);
    return stored && extend(stored, expr.size * 8, false);
  }

  location(location: Location, size: number): Location | undefined {
    if (location.kind === "absent") return undefined;
    if (location.kind === "parts") {
      const parts = location.parts.flatMap((part) =>
        "word" in part && part.width % 8 === 0
          ? partsFrom(this.bytes(part.word).slice(0, part.width / 8), part.at)
          : [],
      );
      return parts.length > 0 ? { kind: "parts", parts } : undefined;
    }
    const address = this.word(location.address);
    if (!address) return undefined;
    const offset = frameOffset(address);
    if (offset === undefined || offset > 0) return inMemory(address, offset === undefined ? "user" : "mapped");
    const parts = partsFrom(this.prologue.memory(address, Math.min(size, VALUE_SIZE_LIMIT)), 0);
    return parts.length > 0 ? { kind: "parts", parts } : undefined;
  }
}

function rewoundFrom(frame: SiteFrame, parameter: Die, size: number, address: Address): Location | undefined {
  const { site, subprogram } = frame;
  const code = address > site.address ? site.binary.bytesAt(site.address, address - site.address) : Buffer.alloc(0);
  if (!code) return undefined;
  const prologue = new Prologue(code, site.address);
  if (!prologue.complete && !isFrameSlot(parameter)) return undefined;
  const then = prologue.complete ? new SiteFrame({ ...site, address, kind: "point", view: 0 }, subprogram) : frame;
  return new Rewinder(prologue).location(then.variable(parameter), size);
}

/** @param frame at the first instruction */
export function beforePrologue(frame: SiteFrame, parameter: Die, size: number): Location | undefined {
  const { site, subprogram } = frame;
  const body = subprogram && site.binary.machine === "x86-64" && !site.kernel ? bodyStart(subprogram) : undefined;
  if (body === undefined || body - site.address > LONGEST_PROLOGUE) return undefined;
  // The body may start in a gap of the list, with the parameter's register already reused.
  const starts = (parameter.locations(At.location) ?? []).map(({ start }) => start);
  return [body, ...starts.filter((start) => start > site.address && start < body)]
    .flatMap((address) => rewoundFrom(frame, parameter, size, address) ?? [])
    .reduce<Location | undefined>((found, more) => (found ? filledIn(found, more) : more), undefined);
}
