/** What DWARF says, with split units, type units and dwz files already joined up. Names are the specification's. */
import type { Address } from "../../model/address.ts";

/** From `start` up to but not including `end`. */
export interface Range {
  readonly start: Address;
  readonly end: Address;
}

export interface Dwarf {
  /**
   * Every piece of code of a function: subprograms that have code, clones included, and inlined subroutines. The name
   * is a DW_AT_name, so without namespace or class (but Go's have their package: `main.(*T).M`), and it also finds
   * instances, `name<…>` and `name[…]`. A linkage name works too. It parses only the units that have the name.
   */
  functionsNamed(name: string): readonly Die[];
  /** The same for each DW_AT_name that passes. It walks everything, or the given units. */
  functionsWhere(test: (name: string, origin: Die) => boolean, units?: readonly Unit[]): readonly Die[];
  /** Variables outside functions that have a location or a constant value, by unqualified name. */
  globalsNamed(name: string): readonly Die[];
  /** By unqualified name. */
  enumeratorsNamed(name: string): readonly Die[];
  /** Definitions of structs, classes, unions, enums, typedefs and base types, by unqualified name. Found as asked for. */
  typesNamed(name: string): Iterable<Die>;
  /** The subprogram whose code holds an address. */
  functionAt(address: Address): Die | undefined;
  /** Innermost first: the lexical blocks and inlined subroutines that hold an address, then its subprogram. */
  scopesAt(address: Address): readonly Die[];
  unitAt(address: Address): Unit | undefined;
  /** The last row at or before an address; of several at one address, the last that is a statement. */
  lineAt(address: Address): LineRow | undefined;
  /** The units whose line table lists a file whose path is `suffix`, or ends with it after a slash. */
  unitsWithFile(suffix: string): readonly Unit[];
  /** The compilation units. */
  units(): readonly Unit[];
}

export type Language = "c" | "c++" | "rust" | "go" | "assembly" | "other";

export interface Unit {
  readonly dwarf: Dwarf;
  readonly version: number;
  readonly root: Die;
  /** With link-time optimisation, a function's own language is that of `die.origin.unit`. */
  readonly language: Language;
  readonly producer: string;
  readonly name: string;
  /** Where it was compiled. */
  readonly directory: string;
  readonly lines: LineTable;
}

export interface LineRow {
  readonly address: Address;
  /** Where the next address with a row is. */
  readonly end: Address;
  /** Counts the rows at one address from 0: its location view. */
  readonly view: number;
  /** With its directories, so absolute unless the compiler was told otherwise. */
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly discriminator: number;
  readonly statement: boolean;
  readonly prologueEnd: boolean;
  readonly epilogueBegin: boolean;
}

/** Rows come sorted by address, then view. Those of code that the linker dropped are left out. */
export interface LineTable {
  /** By the number that DW_AT_decl_file and DW_AT_call_file give. */
  readonly files: readonly string[];
  rows(): readonly LineRow[];
  rowsIn(range: Range): readonly LineRow[];
  rowAt(address: Address): LineRow | undefined;
}

/** A single expression, as opposed to a list, is one entry from -Infinity to Infinity. */
export interface LocationEntry extends Range {
  /** From view `startView` at `start`, up to view `endView` at `end`; so `start` may equal `end`. Both are 0 if unknown. */
  readonly startView: number;
  readonly endView: number;
  /** Empty if the value is optimised out. */
  readonly operations: readonly Operation[];
}

/**
 * A debugging information entry; one entry is always the same object. Attributes (`At`) are inherited through
 * DW_AT_abstract_origin and DW_AT_specification, except those about the entry's own code, and DW_AT_declaration.
 * Each reader gives nothing if the attribute is missing or of another class.
 */
export interface Die {
  readonly unit: Unit;
  readonly offset: number;
  /** See `Tag`. */
  readonly tag: number;
  readonly parent: Die | undefined;
  readonly children: readonly Die[];
  /** The end of the chain of abstract origins, which the copies and clones of a function share; or itself. */
  readonly origin: Die;
  readonly name: string | undefined;
  readonly linkageName: string | undefined;
  /** With its namespaces and classes, joined by `::`. */
  readonly qualifiedName: string | undefined;
  /** DW_AT_type. A type unit's stub is replaced by its type; a mere declaration is not (see `typesNamed`). */
  readonly type: Die | undefined;
  readonly declFile: string | undefined;
  readonly declLine: number | undefined;
  readonly callFile: string | undefined;
  readonly callLine: number | undefined;
  /** Its code, in the order of the file, without empty ranges or what the linker dropped. */
  readonly ranges: readonly Range[];
  /** DW_AT_entry_pc, or else where its first range starts, even an empty one. Its view is `At.GNU_entry_view`. */
  readonly entry: Address | undefined;
  contains(address: Address): boolean;
  has(attribute: number): boolean;
  /** Whether it has the attribute without inheriting it. */
  owns(attribute: number): boolean;
  flag(attribute: number): boolean;
  /** A constant. Fixed-size forms are zero-extended, since only the entry's type tells their sign. */
  number(attribute: number): number | undefined;
  bigint(attribute: number): bigint | undefined;
  address(attribute: number): Address | undefined;
  string(attribute: number): string | undefined;
  /** A block, or a 16-byte constant. */
  block(attribute: number): Buffer | undefined;
  reference(attribute: number): Die | undefined;
  /** An expression or a location list: DW_AT_location, DW_AT_frame_base, DW_AT_call_value and the like. */
  locations(attribute: number): readonly LocationEntry[] | undefined;
}

/** DW_OP_ names of the operations that have no operand. */
export type PlainOperator =
  | ("dup" | "drop" | "over" | "swap" | "rot" | "nop")
  | ("abs" | "and" | "div" | "minus" | "mod" | "mul" | "neg" | "not" | "or" | "plus" | "shl" | "shr" | "shra" | "xor")
  | ("eq" | "ge" | "gt" | "le" | "lt" | "ne")
  | ("push_object_address" | "form_tls_address" | "call_frame_cfa" | "stack_value" | "uninit");

/** One step of an expression. Short, indexed and GNU spellings are folded into the general one. */
export type Operation =
  | { readonly op: PlainOperator }
  | { readonly op: "const" | "plus_uconst" | "fbreg"; readonly value: bigint }
  | { readonly op: "addr"; readonly address: Address }
  | { readonly op: "reg"; readonly register: number }
  | { readonly op: "breg"; readonly register: number; readonly value: bigint }
  | { readonly op: "regval_type"; readonly register: number; readonly type: Die }
  | { readonly op: "deref"; readonly size: number; readonly type?: Die }
  | { readonly op: "pick"; readonly index: number }
  /** The target is an index into the operations, or their count for the end. */
  | { readonly op: "skip" | "bra"; readonly target: number }
  /** DW_OP_piece and DW_OP_bit_piece, both in bits. */
  | { readonly op: "piece"; readonly bits: number; readonly bitOffset: number }
  | { readonly op: "implicit_value"; readonly bytes: Buffer }
  | { readonly op: "const_type"; readonly type: Die; readonly bytes: Buffer }
  /** Without a type, to the generic one. */
  | { readonly op: "convert" | "reinterpret"; readonly type?: Die }
  | { readonly op: "implicit_pointer"; readonly die: Die; readonly offset: number }
  | { readonly op: "entry_value"; readonly operations: readonly Operation[] }
  | { readonly op: "call" | "parameter_ref" | "variable_value"; readonly die: Die }
  /** It stands for its whole expression, of which the rest cannot be read. */
  | { readonly op: "unknown"; readonly code: number };
