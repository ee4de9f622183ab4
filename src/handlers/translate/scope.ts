/** The names of a block or a function. */
import type { Source } from "../script/functions.ts";
import type { Cell } from "../values/cells.ts";
import { refuse, type Value } from "../values/value.ts";

/** A name that is assigned to has a cell. One whose declaration is yet to come has nothing. */
export type Binding = { readonly value: Value } | { readonly cell: Cell } | undefined;

export class Scope {
  readonly names = new Map<string, Binding>();

  constructor(
    readonly source: Source,
    private readonly parent?: Scope,
  ) {}

  inner(): Scope {
    return new Scope(this.source, this);
  }

  /** Nothing if the name is from outside the function. */
  find(name: string): Binding {
    if (!this.names.has(name)) return this.parent?.find(name);
    return this.names.get(name) ?? refuse(`${name} is used before its declaration`, "Declare it first.");
  }
}
