/** Numbers things so that equal ones get the same number. Sites and hooks that are alike then share code. */
import type { Expr } from "../../model/expression.ts";
import type { FrameKey, Value } from "../../model/plan.ts";

export class Likeness {
  private readonly byText = new Map<string, number>();
  private readonly byObject = new Map<object, number>();

  ofText(text: string): number {
    if (!this.byText.has(text)) this.byText.set(text, this.byText.size + 1);
    return this.byText.get(text)!;
  }

  private remembered(thing: object, text: () => string): number {
    const number = this.byObject.get(thing) ?? this.ofText(text());
    this.byObject.set(thing, number);
    return number;
  }

  ofExpr(expr: Expr): number {
    return this.remembered(expr, () =>
      Object.values(expr)
        .map((part) => (typeof part === "object" ? `(${this.ofExpr(part)})` : part))
        .join(),
    );
  }

  ofFrame({ frame, caller }: FrameKey): string {
    return `${this.ofExpr(frame)}/${this.ofExpr(caller)}`;
  }

  ofValue({ name, type, place, snapshot }: Value): number {
    const where =
      place.kind === "memory"
        ? `${place.space} ${this.ofExpr(place.address)}`
        : place.pieces.map(({ offset, size, value }) => `${offset} ${size} ${this.ofExpr(value)}`);
    return this.ofText(`${this.remembered(type, () => JSON.stringify(type))};${where};${snapshot};${name}`);
  }
}
