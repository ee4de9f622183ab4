/** How a function's name is written in its language, and the ways in which a user may write it. */
import { demangle } from "../../binary/demangle.ts";
import type { Die } from "../../binary/dwarf/types.ts";

import { parametersOf, withPlainIntegers } from "./signature.ts";

export interface FunctionName {
  /** Qualified, with template arguments, but with no result or parameters. */
  readonly name: string;
  /** Of a C++ function: `(int, long) const`. */
  readonly parameters?: string;
}

const CLONE = /(?:\.(?:part|cold|isra|constprop|lto_priv|llvm|__uniq|localalias|specialized|arg[a-z]+|_omp_fn|\d+))+$/;
const GO_CLONE = /\.abi(?:0|internal)$|(?:\.(?:part|cold|isra|constprop)\.\d+)+$/;
const OPERATOR = /(?<![\w$])operator(?:\s*(?:\(\)|<=>|<<=?|>>=?|->\*?|[<>]=?)|(?![\w$]))/y;
const RUST_METHOD = /^(?:[\w:]+::<impl (?:.+ for )?|<)(.+?)(?: as .+)?>(?=::\w)/;
/** The names that source code, gdb and nm give some classes of `std`. Before `const`, the space is gone. */
const TYPEDEF = /\bstd::(string|istream|ostream|iostream)(?=const\b|\b)/g;
const THUNK = /^(?:non-virtual|virtual|covariant return) thunk to /;
const NOISE = /\(anonymous namespace\)::|\[abi:\w+\]|(?<=::)__(?:cxx11|1)::|\s+/g;

/** A symbol's name without what the compiler added for a clone or a part. */
export function withoutClone(symbol: string, go: boolean): string {
  return symbol.includes(".") ? symbol.replace(go ? GO_CLONE : CLONE, "") || symbol : symbol;
}

/** Whether a symbol is a piece that was split off a function, and so is entered only in the middle of a call. */
export function isSplitOff(symbol: string, go: boolean): boolean {
  return /\.(?:part|cold|_omp_fn)\b/.test(symbol.slice(withoutClone(symbol, go).length));
}

/** A thunk adjusts `this` for a virtual function, and goes by that function's name. */
export function isThunk(symbol: string): boolean {
  return /^_ZT[hvc]/.test(symbol);
}

/** Kernels give the bytes before each function a function's symbol, though nothing calls them. */
export function isPadding(symbol: string): boolean {
  return /^__(pfx|cfi)_/.test(symbol);
}

export function isMangled(symbol: string): boolean {
  return symbol.startsWith("_Z") || symbol.startsWith("_R");
}

export function nameOfSymbol(symbol: string, go: boolean): FunctionName {
  const base = withoutClone(symbol, go);
  return isMangled(base) ? splitSignature(demangle(base).replace(THUNK, "")) : { name: base };
}

export function nameOfDie(die: Die): FunctionName {
  const { linkageName } = die;
  if (linkageName && isMangled(linkageName)) return nameOfSymbol(linkageName, false);
  const name = die.qualifiedName ?? die.name ?? linkageName ?? "";
  if (die.origin.unit.language !== "c++") return { name };
  return {
    name: withPlainIntegers(name),
    get parameters() {
      return parametersOf(die);
    },
  };
}

function isOperatorAt(text: string, at: number): boolean {
  if (text[at + 1] !== "p") return false;
  OPERATOR.lastIndex = at;
  return OPERATOR.test(text);
}

function isCloser(character: string): boolean {
  return character === ">" || character === ")" || character === "]" || character === "}";
}

/** Calls `visit` for each character outside brackets, and for each whole pair of them, until an operator's name. */
function scanTopLevel(text: string, visit: (start: number, end: number) => void): void {
  for (let at = 0, depth = 0, start = 0; at < text.length; at++) {
    const character = text[at]!;
    if (character === "o" && isOperatorAt(text, at)) {
      if (depth === 0 && text[OPERATOR.lastIndex] === " " && /\w/.test(text[OPERATOR.lastIndex + 1] ?? "")) return;
      at = OPERATOR.lastIndex - (text[OPERATOR.lastIndex] === " " ? 0 : 1);
    } else if (character === "<" || character === "(" || character === "[" || character === "{") {
      if (depth++ === 0) start = at;
    } else if (depth > 0 && isCloser(character) && text[at - 1] !== "-") {
      if (--depth === 0) visit(start, at + 1);
    } else if (depth === 0) visit(at, at + 1);
  }
}

/** Takes apart what `c++filt` prints, or what a user typed in that way. */
export function splitSignature(text: string): FunctionName {
  let open = /\)(?:\s*(?:const|volatile|&))*$/.exec(text)?.index ?? -1;
  for (let depth = 0; open >= 0; open--) {
    if (text[open] === ")") depth++;
    else if (text[open] === "(" && --depth === 0) break;
  }
  if (open <= 0 || /\boperator\s*$/.test(text.slice(0, open))) return { name: text };
  const name = withoutDecltype(text.slice(0, open));
  let start = 0;
  // Only a template has its result in front.
  if (name.endsWith(">")) {
    scanTopLevel(name, (at) => {
      if (name[at] === " " && !/^ (?:const|volatile|&+)*::/.test(name.slice(at))) start = at + 1;
    });
  }
  return { name: name.slice(start), parameters: text.slice(open) };
}

/** A result that is an expression may have a `<` or a `>` that is no bracket. */
function withoutDecltype(text: string): string {
  if (!text.startsWith("decltype (")) return text;
  for (let at = text.indexOf("("), depth = 0; at < text.length; at++) {
    if (text[at] === "(") depth++;
    else if (text[at] === ")" && --depth === 0) return `auto${text.slice(at + 1)}`;
  }
  return text;
}

/** Without the arguments of templates and generics: all of them, or only those at the end. */
export function withoutGenerics(name: string, all = true): string {
  if (!/[<[]/.test(name)) return name;
  if (name.includes(".") && !name.includes("::")) return name.replace(/\[.*\]/, "");
  let [kept, from] = ["", 0];
  scanTopLevel(name, (start, end) => {
    if (name[start] !== "<" || start === 0 || !(all || end === name.length)) return;
    kept += name.slice(from, start).replace(/::$/, "");
    from = end;
  });
  return kept + name.slice(from);
}

/** What is compared: spaces, and namespaces that the source does not write, do not count. */
export function canonical(name: string): string {
  // Go's linker escapes the dots in the last part of a package's path.
  const plain = /[ [%]|::_/.test(name) ? name.replace(NOISE, "").replaceAll("%2e", ".") : name;
  return plain.includes("std::") ? plain.replace(TYPEDEF, spelledOut) : plain;
}

function spelledOut(_: string, name: string): string {
  return `std::basic_${name}<char,std::char_traits<char>${name === "string" ? ",std::allocator<char>" : ""}>`;
}

/** Every spelling that means the function, each canonical. */
export function spellingsOf(known: FunctionName, withParameters: boolean): string[] {
  const { name } = known;
  const parameters = withParameters ? known.parameters : undefined;
  let names = [name];
  if (/[<[]/.test(name)) {
    // Rust writes a method as `<Type as Trait>::method`, or `module::<impl Type>::method`.
    const method = /^<|<impl /.test(name) ? name.replace(RUST_METHOD, "$1") : name;
    const forms = [...new Set([name, method])];
    names = [...new Set(forms.flatMap((one) => [one, withoutGenerics(one, false), withoutGenerics(one)]))];
  }
  if (parameters === undefined) return names.map(canonical);
  const lists = ["", parameters, parameters.slice(0, parameters.lastIndexOf(")") + 1)];
  return names.flatMap((one) => lists.map((list) => canonical(one + list)));
}

/** The last part of a name, as DW_AT_name has it but for template arguments: `cells`, `~Grid`, `operator*`. */
export function lastPart(name: string): string {
  const plain = withoutGenerics(name.replace(/\[abi:\w+\]/g, ""));
  const operator = /(?<![\w$])operator(?![\w$]).*/.exec(plain)?.[0];
  return operator?.replace(/^operator\s+(?=\W)/, "operator").trim() ?? plain.replace(/^.*::/s, "");
}

/** Whether text with wildcards could also be a name as it is: `operator*`, `f(char*)`, `main.(*T).M`, `f[int]`. */
export function mayBeExact(text: string): boolean {
  return /[(<[]|operator/.test(text);
}
