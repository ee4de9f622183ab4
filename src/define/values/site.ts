/** A site in a program, a library or the kernel, as the reading of its values needs it. */
import type { Binary } from "../../binary/binary.ts";
import type { Die } from "../../binary/dwarf/types.ts";
import type { Marker } from "../../binary/elf/types.ts";
import type { Address } from "../../model/address.ts";

export interface ValueSite {
  readonly binary: Binary;
  /** As in `Site`: for a return, the function's entry. */
  readonly address: Address;
  readonly kind: "entry" | "point" | "return";
  readonly function?: string;
  /** The subprogram or inlined subroutine that the probe means. Without it, the innermost one at `address`. */
  readonly die?: Die;
  /** The location view of the line-table row that a line's site comes from. */
  readonly view?: number;
  readonly marker?: Marker;
  /** In the kernel or a module. */
  readonly kernel?: true;
  /** Set where the site cannot be given a `Site.call`: what needs one is then absent. */
  readonly noCall?: true;
  /** The other objects of the target, in the loader's order, for variables that the site's object imports. */
  readonly others?: () => Iterable<Binary>;
}
