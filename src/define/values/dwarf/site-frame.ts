/** The frame of a function at a site: what the evaluator asks, answered from DWARF and call-frame information. */
import { isFloatRegister, registersOf, X86 } from "../../../arch/registers.ts";
import { At, Tag } from "../../../binary/dwarf/constants.ts";
import type { Die } from "../../../binary/dwarf/types.ts";
import type { FrameRow } from "../../../binary/frames/types.ts";
import type { Address } from "../../../model/address.ts";
import { binary, constant, type Expr, given, register, type Space } from "../../../model/expression.ts";
import { registerParts } from "../convention.ts";
import { NESTING_LIMIT } from "../members.ts";
import { ObjectMemory } from "../object-memory.ts";
import { absent, inBytes, inMemory, inWord, type Location, OPTIMISED_OUT } from "../operand.ts";
import type { ValueSite } from "../site.ts";
import { type Entry, Unknowable } from "./arithmetic.ts";
import { passedByCallers } from "./call-sites.ts";
import { evaluateLocation, evaluateValue, type Frame } from "./evaluate.ts";
import { repairedForGo } from "./go.ts";
import { repairedForLlvm } from "./llvm.ts";
import { entryAt } from "./location-lists.ts";
import { sourceType } from "./types.ts";

/** How far from a register that holds the frame an address is trusted to be in it. */
const FRAME_REACH = { belowStackPointer: 128, other: 1 << 16 } as const;

export const NO_FRAME = "the function's frame is not set up at this instruction";

export class SiteFrame implements Frame {
  readonly object: ObjectMemory;
  readonly space: "user" | "kernel";
  private depth = 0;

  /** @param subprogram the function whose code the site is in, however much is inlined there
   * @param bias for the globals of an object that the site is not in */
  constructor(
    readonly site: ValueSite,
    readonly subprogram: Die | undefined,
    bias?: Expr,
  ) {
    // After a tail call, a return may be in another object.
    const own: Expr = site.kind === "return" ? { op: "entry", value: given("bias") } : given("bias");
    this.object = new ObjectMemory(site.binary, bias ?? own);
    this.space = site.kernel ? "kernel" : "user";
  }

  /** An entry site may stand after code that leaves the parameters and the stack alone, such as Go's stack check. */
  get atEntry(): boolean {
    const { kind, die, address } = this.site;
    return (kind !== "point" && die?.tag !== Tag.inlined_subroutine) || this.subprogram?.entry === address;
  }

  private get row(): FrameRow | undefined {
    return this.site.binary.frames.rowAt(this.site.address);
  }

  register(number: number, size: number): Location {
    const { machine } = this.site.binary;
    if (machine === "x86-64" && number === X86.ip) return inWord(this.address(this.site.address));
    if (registersOf(machine).names.has(number)) return inWord(register(number));
    // An x87 register holds a double in another format.
    const converted = machine === "x86-64" && number >= X86.st0 && size <= 8;
    if (!isFloatRegister(machine, number) || converted)
      return absent(`it is in register ${number}, which cannot be read`);
    return { kind: "parts", parts: registerParts(number, 0, size) };
  }

  memory(address: Expr, size: number): Location {
    return inMemory(address, this.spaceOf(address, size));
  }

  private spaceOf(address: Expr, size: number): Space {
    if (this.site.kernel) return "kernel";
    const linked = this.object.linked(address);
    if (linked !== undefined) return this.object.isLoaded(linked, size) ? "mapped" : "user";
    const sum = address.op === "binary" && address.operator === "add" && address.right.op === "const";
    const base = sum ? address.left : address;
    if (base.op !== "register") return "user";
    const offset = sum && address.right.op === "const" ? Number(address.right.value) : 0;
    const onStack = base.number === registersOf(this.site.binary.machine).stackPointer;
    const cfa = this.row?.cfa;
    if (!onStack && (cfa?.kind !== "register" || cfa.register !== base.number)) return "user";
    const lowest = onStack ? -FRAME_REACH.belowStackPointer : -FRAME_REACH.other;
    return offset >= lowest && offset + size <= FRAME_REACH.other ? "mapped" : "user";
  }

  address(linked: Address): Expr {
    if (this.site.kernel && this.site.binary.elf.sectionAt(linked)?.name === ".data..percpu") {
      throw new Unknowable("it is a per-CPU variable, which sonde does not read");
    }
    // The linker gives address 0 or -1 to a variable that it dropped.
    if (linked === 0 || linked === -1) throw new Unknowable(OPTIMISED_OUT);
    return this.object.address(linked);
  }

  threadLocal(offset: Expr): Expr {
    if (this.site.kernel) throw new Unknowable("the kernel has no thread-locals");
    return this.object.threadLocal(offset);
  }

  private nested<T>(compute: () => T): T {
    if (this.depth > NESTING_LIMIT / 4) throw new Unknowable("its location refers to itself");
    this.depth++;
    try {
      return compute();
    } finally {
      this.depth--;
    }
  }

  canonicalFrameAddress(): Expr {
    const cfa = this.row?.cfa;
    if (cfa?.kind === "register") return binary("add", register(cfa.register), cfa.offset);
    if (cfa) return this.nested(() => evaluateValue(cfa.operations, this).low);
    if (!this.atEntry) throw new Unknowable("there is no call-frame information for this instruction");
    const { stackPointer, entryFrameOffset } = registersOf(this.site.binary.machine);
    return binary("add", register(stackPointer), entryFrameOffset);
  }

  frameBase(): Expr {
    const operations =
      this.subprogram && entryAt(this.subprogram.locations(At.frame_base) ?? [], this.site.address)?.operations;
    if (!operations?.length) throw new Unknowable("the debug information gives no frame base here");
    const [only] = operations;
    if (operations.length === 1 && only?.op === "reg") return this.inBody(only.register);
    return this.nested(() => evaluateValue(operations, this).low);
  }

  /**
   * LLVM names a register as the frame base, and means its value in the body of the function. In a
   * prologue or an epilogue, or while arguments are pushed, that has to be found from the CFA.
   */
  private inBody(number: number): Expr {
    const rows = this.site.binary.frames.entryAt(this.site.address)?.rows() ?? [];
    const { stackPointer } = registersOf(this.site.binary.machine);
    const framed = rows.find(({ cfa }) => cfa.kind !== "register" || cfa.register !== stackPointer);
    // LLVM records where registers are saved once, at the end of the prologue.
    const saving = rows.find((row) => row.registers.size > rows[0]!.registers.size);
    const body = (framed ?? saving ?? rows[1] ?? rows[0])?.cfa;
    if (body?.kind === "register" && body.register === number)
      return binary("sub", this.canonicalFrameAddress(), body.offset);
    // A realigned stack: the register is right only while the frame pointer holds the frame.
    const now = this.row?.cfa;
    if (framed && now?.kind === "register" && now.register === stackPointer) throw new Unknowable(NO_FRAME);
    return register(number);
  }

  /** The same call at its first instruction. */
  entryFrame(): SiteFrame {
    if (this.atEntry) return this;
    const address = this.subprogram?.entry;
    if (address === undefined || this.site.noCall)
      throw new Unknowable("only its value at the function's entry is known");
    const frame = new SiteFrame(
      { ...this.site, address, kind: "entry", die: this.subprogram, view: 0 },
      this.subprogram,
    );
    frame.depth = this.depth + 1;
    return frame;
  }

  /** A word of `entryFrame`, as this site sees it. */
  fromEntry(word: Expr): Expr {
    return this.atEntry || word.op === "const" ? word : { op: "entry", value: word };
  }

  onEntry(compute: (frame: Frame) => Entry): Entry {
    const { type, low, high } = compute(this.entryFrame());
    return { type, low: this.fromEntry(low), high: high && this.fromEntry(high) };
  }

  removedParameter(parameter: Die): Expr {
    return this.fromEntry(passedByCallers(this.entryFrame(), parameter));
  }

  variable(die: Die): Location {
    const type = sourceType(die.type);
    const list = die.locations(At.location) ?? die.origin.locations(At.location);
    if (!list) return constantValue(die);
    const written = entryAt(list, this.site.address, this.site.view, die)?.operations ?? [];
    const operations = die.unit.language === "go" ? repairedForGo(this.site.binary, die, written) : written;
    return this.nested(() => repairedForLlvm(this, die, evaluateLocation(operations, type.size || 8, this)));
  }
}

function constantValue(die: Die): Location {
  const text = die.string(At.const_value);
  const bytes = die.block(At.const_value) ?? (text === undefined ? undefined : Buffer.from(`${text}\0`));
  if (bytes && text !== undefined && sourceType(die.type).kind === "pointer") {
    return { kind: "parts", parts: [{ at: 0, width: 64, pointee: () => inBytes(bytes) }] };
  }
  if (bytes) return inBytes(bytes);
  const value = die.bigint(At.const_value);
  if (value === undefined) return absent(OPTIMISED_OUT);
  return { kind: "parts", parts: [0, 64].map((at) => ({ at, width: 64, word: constant(value >> BigInt(at)) })) };
}
