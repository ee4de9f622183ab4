/** Names of functions as a person can read them. */

const LONGEST_WHOLE = 80;

/** An operator's sign, an arrow, or a bracket. */
const TOKEN = /\boperator ?(?:<=>|<<=?|>>=?|<=?|>=?|->\*?)|->|[<>]/g;

/** A long name without the arguments of its templates. Rust's `<Type as Trait>` is no such list, and stays. */
export function shortName(name: string): string {
  if (name.length <= LONGEST_WHOLE) return name;
  let short = "";
  let kept = 0;
  let depth = 0;
  for (const { 0: token, index } of name.matchAll(TOKEN)) {
    if (token === "<" && depth > 0) depth++;
    else if (token === "<" && /[\w\]]/.test(name[index - 1] ?? "")) {
      short += `${name.slice(kept, index)}<…`;
      depth = 1;
    } else if (token === ">" && depth > 0 && --depth === 0) kept = index;
  }
  return depth === 0 ? short + name.slice(kept) : name;
}
