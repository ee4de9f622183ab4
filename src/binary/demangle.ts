/** Turns C++ and Rust symbol names into names as the source writes them. */

type Demangler = (name: string) => string | undefined;
let itanium: Demangler | undefined;
let rust: Demangler | undefined;

/** Demanglers recurse, and a name can double in length with every few bytes. */
const LENGTH_LIMIT = 4096;

/** Node's own C++ library has the demangler that c++filt uses. */
function loadItanium(): Demangler {
  const koffi: typeof import("koffi").default = require("koffi");
  const text = koffi.disposable("str");
  const call = koffi.load(null).func("__cxa_demangle", text, ["str", "void *", "void *", "void *"]);
  return (name) => call(name, null, null, null) ?? undefined;
}

interface RustModule {
  readonly memory: { readonly buffer: ArrayBuffer };
  __wbindgen_malloc(size: number, align: number): number;
  __wbindgen_free(address: number, size: number, align: number): void;
  demangle_any(address: number, size: number): [address: number, size: number];
}

declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Instance: new (module: object, imports: object) => { readonly exports: RustModule };
};

/** The package's own loader needs a bundler, so its WebAssembly is called directly. */
function loadRust(): Demangler {
  const fs: typeof import("node:fs") = require("node:fs");
  const module = new WebAssembly.Module(fs.readFileSync(require.resolve("gecko-profiler-demangle/index_bg.wasm")));
  const wasm = new WebAssembly.Instance(module, { "./index_bg.js": { __wbindgen_init_externref_table() {} } }).exports;
  return (name) => {
    const size = Buffer.byteLength(name);
    const input = wasm.__wbindgen_malloc(size, 1);
    Buffer.from(wasm.memory.buffer, input, size).write(name);
    const [address, length] = wasm.demangle_any(input, size);
    const text = Buffer.from(wasm.memory.buffer, address, length).toString();
    wasm.__wbindgen_free(address, length, 1);
    return text;
  };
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
    rust ??= loadRust();
    return rust(name) ?? name;
  }
  if (!name.startsWith("_Z")) return name;
  itanium ??= loadItanium();
  const short = /(?<![\w:])std::(string|istream|ostream|iostream)\b(>?)/g;
  return (
    itanium(name)?.replace(short, (_, type: string, close: string) => `std::${SPELT_OUT[type]}${close && " >"}`) ?? name
  );
}
