/** What the entry of a function saves for a site that comes later in the same call, and how that site reads it. */
import { type Expr, walk } from "../../model/expression.ts";
import { PAYLOAD_HEADER } from "../../model/payload.ts";
import type { Site, Value } from "../../model/plan.ts";
import { U64 } from "../../model/types.ts";
import type { Code } from "../ir/code.ts";
import { add, at, sub } from "../ir/words.ts";
import type { EngineTraits } from "../program.ts";
import { evaluate, type Fail, type Surroundings } from "../values/fetch.ts";
import { type PayloadShape, rewriteFields, shapeOf } from "../values/payload.ts";
import { type Bound, exprsOf } from "../values/place.ts";
import type { Likeness } from "./likeness.ts";

/** Every open call has this much room for text and items, at most: two texts of full length fit. */
const SNAPSHOT_LIMIT = 12 * 1024;

/** A payload without its header: the site's snapshots, then a word for each other `entry` expression. */
export class Saved {
  private readonly shape: PayloadShape;
  private readonly indexes = new Map<number | string, number>();

  constructor(
    site: Site,
    traits: EngineTraits,
    private readonly likeness: Likeness,
  ) {
    const values: Bound[] = [];
    const include = (key: number | string, value: Bound): void => {
      if (!this.indexes.has(key)) this.indexes.set(key, values.push(value) - 1);
    };
    for (const value of [...site.values, ...site.needed]) {
      if (value.snapshot) include(`${likeness.ofValue(value)}`, value);
      for (const expr of value.snapshot ? [] : exprsOf(value.place)) {
        walk(expr, (node) => {
          if (node.op !== "entry") return true;
          const pieces = [{ offset: 0, size: 8, value: node.value }];
          include(likeness.ofExpr(node.value), { name: "", type: U64, place: { kind: "pieces", pieces } });
          return false;
        });
      }
    }
    this.shape = shapeOf({ traits, entrySeen: true }, values, { words: 0, wide: true, limit: SNAPSHOT_LIMIT });
  }

  get size(): number {
    return this.shape.limit - PAYLOAD_HEADER;
  }

  write(code: Code, traits: EngineTraits, to: Expr): void {
    const around: Surroundings = {
      code,
      traits,
      entrySeen: true,
      entry: (value, fail) => evaluate(around, value, fail),
    };
    rewriteFields(around, this.shape, sub(to, PAYLOAD_HEADER));
  }

  private field(key: number | string, from: Expr): { address: Expr; origin: Expr; fault?: Expr } {
    const { offset, fault } = this.shape.fields[this.indexes.get(key)!]!;
    const origin = sub(from, PAYLOAD_HEADER);
    return { address: add(origin, offset), origin, ...(fault !== undefined && { fault: at(origin, fault, 1) }) };
  }

  word(code: Code, from: Expr, value: Expr, fail: Fail): Expr {
    const { address, fault } = this.field(this.likeness.ofExpr(value), from);
    if (fault) code.when(fault, () => fail(fault));
    return at(address);
  }

  bind(value: Value, from: Expr): Bound {
    if (!value.snapshot) return value;
    const { address, ...rest } = this.field(`${this.likeness.ofValue(value)}`, from);
    return { name: value.name, type: value.type, place: { kind: "memory", address, space: "own" }, ...rest };
  }
}
