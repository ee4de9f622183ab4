/** Says a plan's value as a fetch argument of `kprobe_events` or `uprobe_events`, exactly or not at all. */
import { registersOf } from "../../arch/registers.ts";
import { type Address, addressOf } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { binary, type Expr, load, type Space, type WordSize } from "../../model/expression.ts";
import type { Place, Value } from "../../model/plan.ts";
import type { TypeSpec } from "../../model/probe.ts";
import { ITEM_LIMIT, type ValueType } from "../../model/types.ts";
import { windowOf } from "./window.ts";

export interface FetchSite {
  readonly machine: Parameters<typeof registersOf>[0];
  readonly kernel: boolean;
  /** How the kernel is told to read at an address, as linked, of the site's object: `@jiffies+0`, `@+0x4010`. */
  global(address: Address): string | undefined;
}

export interface Fetch {
  readonly location: string;
  readonly type: string;
}

/** The value is not there, or the kernel's events have no way to get it. The message says which. */
export class Unfetchable extends SondeError {
  constructor(
    cause: string,
    /** Whether `sonde trace` can read it. */
    readonly traceable = true,
  ) {
    super(cause);
  }
}

/** The kernel's MAX_ARGSTR_LEN. */
const LENGTH_LIMIT = 63;
const WORD_SIZES: readonly WordSize[] = [8, 4, 2, 1];

/** @param cast the TYPE that was applied to the value, if any */
export function fetchOf(value: Value, cast: TypeSpec | undefined, site: FetchSite): Fetch {
  const fetch = new FetchWriter(site).value(value, cast);
  if (`${fetch.location}:${fetch.type}`.length <= LENGTH_LIMIT) return fetch;
  throw new Unfetchable(`the way to it takes more than the ${LENGTH_LIMIT} characters that the kernel allows`);
}

function styleOf(type: ValueType): string {
  return "signed" in type && type.signed ? "s" : "x";
}

/** The word whose low `size` bytes are the value's. */
function wordOf(place: Place, size: number): Expr {
  if (place.kind === "memory") return load(place.address, WORD_SIZES.findLast((one) => one >= size) ?? 8, place.space);
  const [piece] = place.pieces;
  if (piece?.offset === 0 && piece.size >= size) return piece.value;
  throw new Unfetchable("it is kept in several pieces");
}

class FetchWriter {
  constructor(private readonly site: FetchSite) {}

  value({ type, place }: Value, cast: TypeSpec | undefined): Fetch {
    if (type.kind === "absent") throw new Unfetchable(type.reason, false);
    if (cast?.kind === "float") throw new Unfetchable("the kernel's events have no floating-point types");
    if (cast?.count) return { location: this.stored(place), type: cast.text };
    if (cast?.kind === "string" || cast?.kind === "ustring") return this.text(type, place, cast.kind);
    if (type.kind === "bits") {
      const { shift, width, size } = type;
      const top = binary("shl", wordOf(place, size), 64 - shift - width);
      const signed = styleOf(type.of) === "s";
      return this.scalar(binary(signed ? "sar" : "shr", top, 64 - width), 64, signed ? "s" : "u");
    }
    if (type.kind === "reference" || type.kind === "sequence" || (type.kind === "text" && type.size > 8)) {
      throw new Unfetchable("its length or its layout is known only at the hit");
    }
    if (type.kind === "chars" && place.kind === "memory") return this.text(type, place, "string");
    if (type.kind === "array" || !WORD_SIZES.includes(type.size as WordSize)) return this.whole(type, place);
    const word = wordOf(place, type.size);
    const fetch = this.scalar(word, type.size * 8, cast?.kind === "integer" ? cast.style : styleOf(type));
    return cast && cast.kind !== "integer" ? { ...fetch, type: cast.text } : fetch;
  }

  private text(type: ValueType, place: Place, spelt: "string" | "ustring"): Fetch {
    if (type.kind === "chars") return { location: this.stored(place), type: spelt };
    if (type.kind !== "text" || type.extent.kind !== "terminated" || type.size !== 8) {
      throw new Unfetchable("its text does not end with a NUL");
    }
    return { location: this.memory(wordOf(place, 8), spelt === "ustring" ? "kernel" : type.space), type: spelt };
  }

  /** A struct or an array, as an array of its items or of the widest words that fit. */
  private whole(type: ValueType, place: Place): Fetch {
    const item = type.kind === "array" ? type.element : undefined;
    const size = WORD_SIZES.find((one) => one === item?.size) ?? WORD_SIZES.find((one) => type.size % one === 0) ?? 1;
    const count = type.size / size;
    if (count === 0 || count > ITEM_LIMIT || (type.kind === "array" && type.cut)) {
      throw new Unfetchable(`it is not 1 to ${ITEM_LIMIT} words long, so name a member or an item`);
    }
    return { location: this.stored(place), type: `${item ? styleOf(item) : "x"}${size * 8}[${count}]` };
  }

  private stored(place: Place): string {
    if (place.kind === "memory") return this.memory(place.address, place.space);
    throw new Unfetchable("it is kept in several pieces");
  }

  /** No more bits are fetched than the value has, whatever type was asked for. */
  private scalar(word: Expr, bits: number, style: string): Fetch {
    if (word.op === "const") {
      const value = (style === "s" ? BigInt.asIntN : BigInt.asUintN)(bits, word.value);
      return { location: `\\${BigInt.asIntN(64, value)}`, type: `${style}${bits}` };
    }
    const { source, from, at, signed, mixed, width: available } = windowOf(word);
    if (at !== 0 || (mixed && available < bits)) throw new Unfetchable("it has to be computed");
    const width = Math.min(available, bits);
    const skipped = source.op === "load" ? Math.floor(from / 8) : 0;
    const shift = from - skipped * 8;
    const location = this.word(
      source.op === "load" ? { ...source, address: binary("add", source.address, skipped) } : source,
    );
    if (shift === 0 && WORD_SIZES.includes((width / 8) as WordSize)) {
      const narrowed = width < bits && style !== "x";
      return { location, type: `${narrowed ? (signed ? "s" : "u") : style}${width}` };
    }
    if (style === "s" && (signed || width === bits)) {
      throw new Unfetchable("the kernel's bitfields have no sign; :u gives the bare bits");
    }
    return { location, type: `b${width}@${shift}/${WORD_SIZES.findLast((size) => size * 8 >= shift + width)! * 8}` };
  }

  private word(word: Expr): string {
    if (word.op === "load") return this.memory(word.address, word.space);
    if (word.op === "entry") throw new Unfetchable("it has to be remembered from the function's entry");
    if (word.op === "unavailable") throw new Unfetchable("it cannot be computed here", false);
    if (word.op !== "register") throw new Unfetchable("it has to be computed");
    const registers = registersOf(this.site.machine);
    const name = registers.names.get(word.number);
    if (name) return `%${name}`;
    const what = word.number === registers.threadPointer ? "thread-local" : "in a floating-point register";
    throw new Unfetchable(`it is ${what}`);
  }

  private memory(address: Expr, space: Space): string {
    if (address.op === "const") return this.global(address.value, !this.site.kernel);
    const { left: base, right } =
      address.op === "binary" && address.operator === "add" ? address : { left: address, right: undefined };
    if (right && right.op !== "const") throw new Unfetchable("its address has to be computed");
    const offset = right?.value ?? 0n;
    if (base.op === "given" && base.name === "bias") return this.global(offset, false);
    if (base.op === "load" && base.size !== 8) throw new Unfetchable("its address has to be computed");
    const user = this.site.kernel && space === "user" ? "u" : "";
    return `${offset < 0n ? "-" : "+"}${user}${offset < 0n ? -offset : offset}(${this.word(base)})`;
  }

  private global(address: bigint, absolute: boolean): string {
    const location = absolute ? `@0x${BigInt.asUintN(64, address).toString(16)}` : this.site.global(addressOf(address));
    if (location) return location;
    throw new Unfetchable("the kernel has no name for its address");
  }
}
