/** A place in a file's code that a POINT means, before any value or exit is worked out. */
import type { Die } from "../binary/dwarf/types.ts";
import type { Marker } from "../binary/elf/types.ts";
import type { Address } from "../model/address.ts";
import type { Reentry, SiteLabel, Skipped } from "../model/plan.ts";

export interface Spot {
  readonly kind: SiteLabel["kind"];
  /** Of an entry or a return: the function's very first instruction, which on ppc64le is its global entry. */
  readonly address: Address;
  /** As its language writes it, with no parameters and no suffix of a clone. */
  readonly function?: string;
  readonly file?: string;
  readonly line?: number;
  /** The subprogram or the inlined copy that it is in. */
  readonly die?: Die;
  /** The location view at `address`. */
  readonly view?: number;
  readonly inlined?: true;
  readonly inexact?: SiteLabel["inexact"];
  readonly marker?: Marker;
  /** Those that are known from how it was found. A function's loops back to its entry are not among them. */
  readonly reentries?: readonly Reentry[];
}

export interface Located {
  /** Not empty, unless something is `skipped`. */
  readonly spots: readonly Spot[];
  readonly skipped: readonly Skipped[];
  /** Whether the point was taken as a glob. */
  readonly glob: boolean;
}

export interface LocateOptions {
  /** Where source files are, for patterns, if not where they were compiled. */
  readonly sourceRoot?: string;
}
