/** A function's variables and results at a site, where DWARF alone would give a place that is not yet filled. */

import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import { member } from "../access.ts";
import { parameterLocations } from "../convention.ts";
import { pathToMember } from "../members.ts";
import {
  absent,
  bitsOf,
  covers,
  filledIn,
  inMemory,
  type Location,
  OPTIMISED_OUT,
  type Operand,
  partsOf,
} from "../operand.ts";
import { isByLlvm, isMovedThere, keepsParameter, mayPassOtherwise } from "./alterations.ts";
import { arrayLength } from "./array-length.ts";
import { guarded } from "./evaluate.ts";
import { hasUnlistedParameters, UNLISTED } from "./go.ts";
import { entryAt, isFrameSlot, isSingle } from "./location-lists.ts";
import { beforePrologue, bodyStart } from "./prologue.ts";
import { declaredType, positionOf, signatureOf } from "./signature.ts";
import { NO_FRAME, type SiteFrame } from "./site-frame.ts";
import { languageOf, sourceType } from "./types.ts";
import { parametersOf } from "./visible.ts";

/** The largest parameter that is copied, word by word, from the entry to a site in the prologue. */
const COPIED_BYTES = 64;

/** With `-g1` or line tables only, a function has a name and nothing else. */
function isDescribed({ origin: func }: Die): boolean {
  if (func.type || func.flag(At.prototyped) || languageOf(func) === "go") return true;
  const telling: number[] = [Tag.formal_parameter, Tag.variable, Tag.lexical_block, Tag.base_type];
  return [func, func.unit.root].some(({ children }) => children.some(({ tag }) => telling.includes(tag)));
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

  get isDescribed(): boolean {
    return isDescribed(this.die) || isDescribed(this.frame.subprogram ?? this.die);
  }

  /** Whether it may have been passed more than its parameters. */
  get takesMore(): boolean {
    const isVariadic = this.die.origin.children.some(({ tag }) => tag === Tag.unspecified_parameters);
    return !this.isInlined && (isVariadic || !this.isDescribed);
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
    const { binary } = frame.site;
    const language = languageOf(this.die);
    const byConvention = (): Location =>
      parameterLocations(binary.machine, signatureOf(this.die), frame.space)[positionOf(die, this.die)]!;
    if (language === "go" && !hasUnlistedParameters(binary, this.die)) return byConvention();
    const described = frame.variable(die);
    if (language === "go") return die.name?.startsWith("&") ? absent(UNLISTED) : described;
    const { size } = sourceType(die.type);
    const list = die.locations(At.location);
    if (!list && (described.kind !== "absent" || isByLlvm(this.die))) return described;
    const operations = entryAt(list ?? [], frame.site.address, 0, die)?.operations ?? [];
    const unwritten = operations.some(({ op }) => op === "fbreg") && !isAboveFrame(described);
    const premature = isSingle(list) || unwritten;
    if (!premature && covers(described, size)) return described;
    const stated = unwritten ? absent(NO_FRAME) : described;
    if (language === "rust") {
      const rewound = beforePrologue(frame, die, size);
      return premature ? (rewound ?? stated) : filledIn(described, rewound);
    }
    // A list that starts late may start with a value that the body has assigned.
    const rewound = premature ? beforePrologue(frame, die, size) : undefined;
    const conventional = mayPassOtherwise(binary, this.die) ? undefined : byConvention();
    const isStale = (found: Location): boolean =>
      conventional !== undefined && described.kind === "parts" && isMovedThere(binary, this.die, found, conventional);
    if (rewound && covers(rewound, size) && !isStale(rewound)) return rewound;
    if (conventional && conventional.kind !== "absent" && (premature || keepsParameter(binary, this.die, conventional)))
      return conventional;
    return rewound ?? stated;
  }

  /** A parameter as it was passed. At a return it is `atEntry`; anywhere else its words are carried over. */
  passed(die: Die): Operand {
    if (this.isInlined) return this.variable(die);
    const { frame } = this;
    const type = declaredType(die);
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

  /** gcc lists a lambda's captures as locals, and keeps each as a member of its closure. */
  private captured({ name }: Die): Operand | undefined {
    const parameter = this.parameters.find((one) => one.name === "__closure");
    const closure = parameter && this.variable(parameter);
    const type = closure?.type.kind === "pointer" ? closure.type.target() : undefined;
    if (!closure || type?.kind !== "struct" || !pathToMember(type, `__${name}`)) return undefined;
    return member(closure, `__${name}`, true, "the closure", this.frame.space);
  }

  variable(die: Die): Operand {
    const { frame } = this;
    const isParameter = !this.isInlined && this.parameters.includes(die);
    if (isParameter && (frame.atEntry || this.isPremature(die))) return this.passed(die);
    const type = declaredType(die);
    // A slot of the frame is known before it is written, and shows what is there, as it does in the body.
    const isSlot =
      frame.site.kind === "point" && isFrameSlot(die) && die.locations(At.location)![0]!.operations.length === 1;
    if (!isSlot && this.isPremature(die)) return this.captured(die) ?? { type, location: absent(NO_FRAME) };
    const location = guarded(() => frame.variable(die));
    if (type !== sourceType(die.type)) {
      const pointer = bitsOf(location, 0, 64);
      return { type, location: pointer ? inMemory(pointer, frame.space) : absent(OPTIMISED_OUT) };
    }
    return {
      type,
      location,
      length: type.kind === "array" && type.count === undefined ? arrayLength(die, frame) : undefined,
    };
  }
}

/** At the first instruction, only what the caller put on the stack is above the stack pointer. */
function isAboveFrame(location: Location): boolean {
  if (location.kind !== "memory") return false;
  const slot = location.address.op === "load" ? location.address.address : location.address;
  if (slot.op !== "binary") return false;
  return slot.operator === "add" && slot.left.op === "register" && slot.right.op === "const" && slot.right.value > 0n;
}
