/** The values of one probe at each of its sites. A name that some sites lack is absent there; one that all lack is wrong. */
import type { Value } from "../model/plan.ts";
import { isGroup, type ValueSpec } from "../model/probe.ts";
import type { Spot } from "./spot.ts";
import type { Subject } from "./subject.ts";
import { shownAs } from "./values/access.ts";
import { scopeAt } from "./values/binary-scope.ts";
import { identityOf } from "./values/members.ts";
import { UnknownValue } from "./values/operand.ts";
import { absentValue } from "./values/place.ts";
import { castOperand, resolveValue } from "./values/resolve.ts";
import type { ValueScope } from "./values/scope.ts";
import type { ValueSite } from "./values/site.ts";

export function scopeOf(subject: Subject, spot: Spot, more: Pick<ValueSite, "noCall" | "others"> = {}): ValueScope {
  const { binary, object } = subject;
  const kernel = object.kind !== "file";
  return (
    subject.scopeAt?.(spot.address, spot.kind === "return") ??
    scopeAt({ ...spot, binary, ...(kernel && { kernel }), ...more })
  );
}

export class ValueFinder {
  /** By VALUE: the error from the first site that lacked it, or null once a site has had it. */
  private readonly lacking = new Map<ValueSpec | string, UnknownValue | null>();
  private readonly families = new Map<string, number>();

  /** @param key what must be found somewhere, if not this very `spec` */
  find(scope: ValueScope, spec: ValueSpec, key: ValueSpec | string = spec): Value[] {
    try {
      const values = resolveValue(scope, spec);
      this.lacking.set(key, null);
      return spec.optional ? values.map((value) => this.withFamily(scope, spec, value)) : values;
    } catch (error) {
      if (!(error instanceof UnknownValue)) throw error;
      if (!this.lacking.has(key) && !spec.optional) this.lacking.set(key, error);
      if (isGroup(spec.value)) return [];
      return [{ ...absentValue(spec.name ?? spec.text, error.message), unknown: { next: error.next } }];
    }
  }

  /** A handler may keep either of two pointers in one variable, and must know whether they have the same members. */
  private withFamily(scope: ValueScope, spec: ValueSpec, value: Value): Value {
    if (value.type.kind !== "pointer" || isGroup(spec.value)) return value;
    const identity = identityOf(shownAs(castOperand(scope, spec), scope.space).type);
    if (!this.families.has(identity)) this.families.set(identity, this.families.size);
    return { ...value, type: { ...value.type, family: this.families.get(identity)! } };
  }

  /** Throws for the first VALUE that no site had. */
  check(): void {
    for (const error of this.lacking.values()) if (error) throw error;
  }
}

/** What a VALUE gives at a site, or nothing if the site has no such thing or its type is not known. */
export function valuesIfDescribed(scope: ValueScope, spec: ValueSpec): Value[] {
  try {
    return scope.undescribed ? [] : resolveValue(scope, spec);
  } catch (error) {
    if (error instanceof UnknownValue) return [];
    throw error;
  }
}

/** `$params` may repeat a variable that is also listed by name. */
export function withoutRepeats(values: readonly Value[]): Value[] {
  return values.filter((value, index) => values.findIndex(({ name }) => name === value.name) === index);
}
