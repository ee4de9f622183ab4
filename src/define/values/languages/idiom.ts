/** What a language's library type stands for. Offsets count from the start of the struct. */
import type { Extent, ValueType } from "../../../model/types.ts";
import type { SourceType, SourceVariants } from "../source-type.ts";

export type Length = Exclude<Extent, { kind: "terminated" }>;

export type Idiom =
  | { readonly kind: "text"; readonly pointer: number; readonly extent: Length }
  | { readonly kind: "sequence"; readonly pointer: number; readonly extent: Length; readonly element: SourceType }
  /** A smart pointer. Its target is `skip` bytes after where it points. */
  | { readonly kind: "owner"; readonly pointer: number; readonly target: SourceType; readonly skip?: number }
  /** It only wraps one value. */
  | { readonly kind: "wrapper"; readonly offset: number; readonly type: SourceType }
  /** An enum of two cases: one that holds nothing, and `HELD`, which `*` and `->` also lead to. */
  | { readonly kind: "optional"; readonly variants: SourceVariants }
  | { readonly kind: "shown"; readonly shown: ValueType };

export const HELD = "value";

export function counted(offset: number): Length {
  return { kind: "count", offset };
}
