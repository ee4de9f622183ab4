/** Turns C++ and Rust symbol names into names as the source writes them. */

type Demangler = (name: string) => string | undefined;
let itanium: Demangler | undefined;

/** Demanglers recurse, and a name can double in length with every few bytes. */
const LENGTH_LIMIT = 4096;

/** Node's own C++ library has the demangler that c++filt uses. */
function loadItanium(): Demangler {
  const koffi: typeof import("koffi").default = require("koffi");
  const text = koffi.disposable("str");
  const call = koffi.load(null).func("__cxa_demangle", text, ["str", "void *", "void *", "void *"]);
  return (name) => call(name, null, null, null) ?? undefined;
}

/** c++filt spells out what the library abbreviates. */
const SPELT_OUT: Readonly<Record<string, string>> = {
  string: "basic_string<char, std::char_traits<char>, std::allocator<char> >",
  istream: "basic_istream<char, std::char_traits<char> >",
  ostream: "basic_ostream<char, std::char_traits<char> >",
  iostream: "basic_iostream<char, std::char_traits<char> >",
};

const RUST_LEGACY = /^_ZN.*17h[0-9a-f]{16}E(\..*)?$/;

export function isRustSymbol(name: string): boolean {
  return /^_R\d*[CMXYNI]/.test(name) || RUST_LEGACY.test(name);
}

/** C++ as c++filt prints it, and Rust without its hash. Any other name is given back. */
export function demangle(name: string): string {
  if (name.length > LENGTH_LIMIT) return name;
  if (isRustSymbol(name)) {
    const rust: { demangle_any(name: string): string } = require("gecko-profiler-demangle");
    return rust.demangle_any(name);
  }
  if (!name.startsWith("_Z")) return name;
  itanium ??= loadItanium();
  const short = /(?<![\w:])std::(string|istream|ostream|iostream)\b(>?)/g;
  return itanium(name)?.replace(short, (_, type: string, close: string) => `std::${SPELT_OUT[type]}${close && " >"}`) ?? name;
}
