/** A function's variables and results at a site, where DWARF alone would give a place that is not yet filled. */

import { isDeepStrictEqual } from "node:util";
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { binary } from "../../../model/expression.ts";
import { parameterLocations, type Signature } from "../convention.ts";
import {
  absent,
  bitsOf,
  covers,
  inMemory,
  inWord,
  type Location,
  OPTIMISED_OUT,
  type Operand,
  partsOf,
  wordOf,
} from "../operand.ts";
import { RAW_WORD, type SourceType } from "../source-type.ts";
import { mayPassOtherwise } from "./alterations.ts";
import { Unknowable } from "./arithmetic.ts";
import { evaluateValue } from "./evaluate.ts";
import { entryAt, isSingle } from "./location-lists.ts";
import { beforePrologue, bodyStart } from "./prologue.ts";
import { NO_FRAME, SiteFrame } from "./site-frame.ts";
import { dimensions, underlying } from "./type-names.ts";
import { languageOf, sourceType } from "./types.ts";
import { localsAt, parametersOf, resultsOf } from "./visible.ts";

export const UNLISTED = "the function has blank parameters, which Go does not describe";

/** The largest parameter that is copied, word by word, from the entry to a site in the prologue. */
const COPIED_BYTES = 64;

export function guarded(locate: () => Location): Location {
  try {
    return locate();
  } catch (error) {
    if (error instanceof Unknowable) return absent(error.message);
    throw error;
  }
}

export class FunctionAtSite {
  readonly parameters: readonly Die[];

  /** @param die a subprogram or an inlined subroutine */
  constructor(
    readonly die: Die,
    readonly frame: SiteFrame,
  ) {
    this.parameters = parametersOf(die);
  }

  private get isInlined(): boolean {
    return this.die.tag !== Tag.subprogram;
  }

  /** With `-g1` or line tables only, a function has a name and nothing else. */
  get isDescribed(): boolean {
    const { die } = this;
    if (this.parameters.length > 0 || die.type || die.flag(At.prototyped) || languageOf(die) === "go") return true;
    return die.origin.unit.root.children.some(({ tag }) => tag === Tag.base_type);
  }

  /** Whether it may have been passed more than its parameters. */
  get takesMore(): boolean {
    const isVariadic = this.die.origin.children.some(({ tag }) => tag === Tag.unspecified_parameters);
    return !this.isInlined && (isVariadic || !this.isDescribed);
  }

  /** Go lists no blank parameter, which shows in that the others are not where they would be without it. */
  get hasUnlistedParameters(): boolean {
    if (languageOf(this.die) !== "go" || this.isInlined) return false;
    const { site, space, subprogram } = this.frame;
    const start = new SiteFrame({ ...site, address: this.die.entry ?? site.address }, subprogram);
    const expected = parameterLocations(site.binary.machine, this.signature(), space).slice(
      Number(this.hasUnlistedDictionary),
    );
    return this.parameters.some((die, index) => {
      const [word, wanted] = [start.variable(die), expected[index]!].map((location) => bitsOf(location, 0, 8));
      return word !== undefined && !isDeepStrictEqual(word, wanted);
    });
  }

  /** An instance of a Go generic is passed its types. */
  private get hasUnlistedDictionary(): boolean {
    return this.die.name?.includes("[go.shape") === true && !this.parameters.some(({ name }) => name === ".dict");
  }

  signature(): Signature {
    const language = languageOf(this.die);
    const returned = language === "go" ? resultsOf(this.die).map((die) => die.type) : [this.die.type];
    const results = returned.filter(underlying).map((type) => sourceType(type));
    // Without a prototype, C passes a float as a double.
    const promotes = language === "c" && !this.die.flag(At.prototyped);
    const parameters = this.parameters.map((die): SourceType => {
      const type = this.declared(die);
      return promotes && type.kind === "float" && type.size === 4
        ? { kind: "opaque", name: "", size: 0, reason: "" }
        : type;
    });
    return { parameters: this.hasUnlistedDictionary ? [RAW_WORD, ...parameters] : parameters, results, language };
  }

  /** Go calls a variable that moved to the heap `&x`, and gives the type of its pointer. */
  private declared(die: Die): SourceType {
    const type = sourceType(die.type);
    return die.name?.startsWith("&") && type.kind === "pointer" ? type.target() : type;
  }

  private get inPrologue(): boolean {
    const { subprogram, site, atEntry } = this.frame;
    if (atEntry || subprogram?.entry === undefined) return atEntry;
    return site.address > subprogram.entry && site.address < (bodyStart(subprogram) ?? 0);
  }

  /** A location that does not say from when it holds, and that depends on the frame or a register. */
  private isPremature(die: Die): boolean {
    const list = die.locations(At.location);
    const held =
      isSingle(list) && list![0]!.operations.some(({ op }) => op === "fbreg" || op === "breg" || op === "reg");
    return held && this.inPrologue;
  }

  /** Where a parameter is at the first instruction. */
  private onEntry(die: Die, frame: SiteFrame): Location {
    const language = languageOf(this.die);
    const byConvention = (): Location =>
      parameterLocations(frame.site.binary.machine, this.signature(), frame.space)[
        this.parameters.indexOf(die) + Number(this.hasUnlistedDictionary)
      ]!;
    const described = frame.variable(die);
    if (language === "go") {
      if (!this.hasUnlistedParameters) return byConvention();
      return die.name?.startsWith("&") ? absent(UNLISTED) : described;
    }
    const list = die.locations(At.location);
    if (!list) return described;
    const operations = entryAt(list, frame.site.address, 0, die)?.operations ?? [];
    const unwritten = operations.some(({ op }) => op === "fbreg") && !isAboveFrame(described);
    if (described.kind !== "absent" && !isSingle(list) && !unwritten) return described;
    // A list that starts late may start with a value that the body has assigned.
    const rewound = isSingle(list) || unwritten || language === "rust" ? beforePrologue(frame, die) : undefined;
    if (rewound && (language === "rust" || covers(rewound, sourceType(die.type).size))) return rewound;
    const conventional =
      mayPassOtherwise(frame.site.binary, this.die) || language === "rust" ? undefined : byConvention();
    if (conventional && conventional.kind !== "absent") return conventional;
    return rewound ?? (unwritten ? absent(NO_FRAME) : described);
  }

  /** A parameter as it was passed. At a return it is `atEntry`; anywhere else its words are carried over. */
  passed(die: Die): Operand {
    if (this.isInlined) return this.variable(die);
    const { frame } = this;
    const type = this.declared(die);
    const location = guarded(() => {
      const found = this.onEntry(die, frame.entryFrame());
      if (frame.atEntry || found.kind === "absent") return found;
      if (found.kind === "memory" && type.size > COPIED_BYTES)
        return inMemory(frame.fromEntry(found.address), found.space);
      const words = partsOf(found, type.size * 8).filter((part) => "word" in part);
      return { kind: "parts", parts: words.map((part) => ({ ...part, word: frame.fromEntry(part.word) })) };
    });
    return { type, location, ...(frame.site.kind === "return" && { atEntry: true }) };
  }

  variable(die: Die): Operand {
    const { frame } = this;
    const isParameter = !this.isInlined && this.parameters.includes(die);
    if (isParameter && (frame.atEntry || this.isPremature(die))) return this.passed(die);
    const type = this.declared(die);
    if (this.isPremature(die)) return { type, location: absent(NO_FRAME) };
    const location = guarded(() => frame.variable(die));
    if (type !== sourceType(die.type)) {
      const pointer = bitsOf(location, 0, 64);
      return { type, location: pointer ? inMemory(pointer, frame.space) : absent(OPTIMISED_OUT) };
    }
    return { type, location, length: type.kind === "array" && type.count === undefined ? this.length(die) : undefined };
  }

  /** Of a variable-length array. */
  private length(die: Die): Operand["length"] {
    const array = underlying(die.type);
    const [dimension] = array ? dimensions(array) : [];
    for (const attribute of dimension ? [At.count, At.upper_bound] : []) {
      const holder = dimension!.reference(attribute);
      const operations = dimension!.locations(attribute)?.[0]?.operations;
      const location = guarded(() => {
        if (holder)
          return this.frame.variable(
            localsAt(this.die, this.frame.site.address).find((one) => one.origin === holder) ?? holder,
          );
        return operations ? inWord(evaluateValue(operations, this.frame).low) : absent(OPTIMISED_OUT);
      });
      const word = wordOf({ type: holder ? sourceType(holder.type) : RAW_WORD, location });
      if (word) return attribute === At.count ? word : binary("add", word, 1);
    }
    return undefined;
  }
}

/** At the first instruction, only what the caller put on the stack is above the stack pointer. */
function isAboveFrame(location: Location): boolean {
  if (location.kind !== "memory" || location.address.op !== "binary") return false;
  const { operator, left, right } = location.address;
  return operator === "add" && left.op === "register" && right.op === "const" && right.value > 0n;
}
