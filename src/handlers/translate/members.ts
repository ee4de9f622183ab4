/** `a.b` and `a[b]`: on the hit, on the program's variables, and on what a script has made. */

import { word } from "../../compile/ir/words.ts";
import { stateOf } from "../values/compare.ts";
import { exactly, narrowed } from "../values/integers.ts";
import { isString } from "../values/text.ts";
import {
  describe,
  known,
  type Label,
  none,
  type Plain,
  refuse,
  SIGNED,
  UNDEFINED,
  type Value,
} from "../values/value.ts";
import { force, further, refuseText, through, variable } from "../values/variables.ts";
import { isNullish, numeric, stateOr0 } from "../values/words.ts";
import { fixedMember } from "./constants.ts";
import type { Run } from "./run.ts";
import { lookUp } from "./searching.ts";

/** Without debug information a site has no file or line, and without a symbol no function. */
const ofSite =
  (part: Label["of"] | "line") =>
  (run: Run): Value => {
    if (!run.fact(`has ${part}`, (site) => Number(site[part] !== undefined))) return none();
    if (part !== "line") return { kind: "label", of: part };
    return { kind: "word", sort: "number", ...exactly(BigInt(run.fact(part, (site) => site.line ?? 0))) };
  };

const special =
  (name: string) =>
  (run: Run): Value =>
    variable(run, `$${name}`);

const HIT: Readonly<Record<string, (run: Run) => Value>> = {
  vars: () => ({ kind: "vars" }),
  retval: special("retval"),
  duration: special("duration"),
  event: ofSite("event"),
  function: ofSite("function"),
  file: ofSite("file"),
  line: ofSite("line"),
  pid: special("pid"),
  tid: special("tid"),
  comm: special("comm"),
  time: (run) => ({ kind: "word", sort: "number", word: run.time(), low: 0n, high: SIGNED.high }),
  stack: () => ({ kind: "stack" }),
};

/** JavaScript throws at a member of null or undefined. */
export function insistPresent(run: Run, value: Plain): void {
  run.stopIf(isNullish(stateOr0(stateOf(run, value))), "this is a member of null or undefined; ?. would go on");
}

function ofPath(run: Run, base: Value & { kind: "path" }, key: Plain): Value {
  const name = key.kind === "constant" ? key.value : undefined;
  if (typeof name === "string") return further(run, base, { kind: "member", name });
  refuseText(run, base, "an item");
  if (Number.isSafeInteger(name)) return further(run, base, { kind: "item", index: name as number });
  const index = numeric(run, key);
  if (index.sort === "boolean") refuse("an index must be a number", "Write Number(x).");
  return further(run, base, { kind: "item", index: "supplied" }, { ...index, word: narrowed(run, index, SIGNED) });
}

export function memberOf(run: Run, holder: Value, key: Plain): Value {
  if (holder.kind === "path") return ofPath(run, holder, key);
  const base = force(run, holder);
  if (base.kind === "word" && base.like) return ofPath(run, through(run, base, base.like), key);
  if (key.kind !== "constant") return lookUp(run, base, key);
  const name = String(key.value);
  switch (base.kind) {
    case "hit":
      if (Object.hasOwn(HIT, name)) return HIT[name]!(run);
      return refuse(`a hit has no ${name}`, `It has ${Object.keys(HIT).join(", ")}. A variable is hit.vars.${name}.`);
    case "vars":
      return variable(run, name);
    case "constant":
      if (run.setting.script.state.has(base.value)) refuse("a method of state can only be called");
      return known(fixedMember(base.value, name));
    case "list":
      return name === "length"
        ? known(base.items.length)
        : /^\d+$/.test(name)
          ? (base.items[name as `${number}`] ?? UNDEFINED)
          : refuse(`an array has no ${name} in a handler`);
    case "object":
      insistPresent(run, base);
      return base.members.get(name) ?? refuse(`this has no ${name}`, `It has ${[...base.members.keys()].join(", ")}.`);
    default:
      if (base.kind === "word" && base.sort === "none") {
        insistPresent(run, { ...base, state: word(1) });
        return none();
      }
      return refuse(
        `${describe(base)} has no ${name} in a handler`,
        isString(base)
          ? "Use ===, startsWith, endsWith or includes."
          : "A pointer has members only while it is one of the program's, of one type.",
      );
  }
}
