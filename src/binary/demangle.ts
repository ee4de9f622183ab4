/** Turns C++ and Rust symbol names into names as the source writes them. */

type Demangler = (name: string) => string | undefined;
let itanium: Demangler | undefined;
let rust: Demangler | undefined;

/** Demanglers recurse. */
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

function isRustSymbol(name: string): boolean {
  return /^_R\d*[CMXYNI]/.test(name) || RUST_LEGACY.test(name);
}

/** No less than the length of a C++ name. A reference can stand for all that comes before its first use, and is older. */
function longestReading(name: string): number {
  const weights = new Map<number, number>();
  const seen: number[] = [];
  let total = name.length;
  for (const [, digits] of name.matchAll(/S([0-9A-Z]{0,3})_/g)) {
    const index = digits ? Number.parseInt(digits, 36) + 1 : 0;
    if (!weights.has(index))
      weights.set(
        index,
        seen.reduce((sum, other) => (other < index ? sum + weights.get(other)! : sum), name.length),
      );
    seen.push(index);
    total += weights.get(index)!;
  }
  // Three references to a template's parameter, in each of its own arguments, triple the length.
  return total * 3 ** ((name.match(/T\d{0,3}_/g)?.length ?? 0) / 3);
}

const Trial = { unneededLength: 64, unneededReading: 1e7, milliseconds: 1000, longest: 1 << 20, failures: 2 } as const;
let failedTrials = 0;
let trial: import("node:vm").Script | undefined;
const trialContext = { run: (): unknown => undefined };

/** Rust's demangler reads C++ too, though it spells some things otherwise, and it can be stopped. */
function tried(name: string): string | undefined {
  if (failedTrials >= Trial.failures) return undefined;
  const vm: typeof import("node:vm") = require("node:vm");
  if (!trial) vm.createContext(trialContext);
  trial ??= new vm.Script("run()");
  const demangler = rust ?? loadRust();
  rust = undefined;
  trialContext.run = () => demangler(name);
  try {
    const text: string = trial.runInContext(trialContext, { timeout: Trial.milliseconds });
    rust = demangler;
    if (text.length < Trial.longest) return text === name ? undefined : text;
  } catch {
    // It was stopped half-way, so the next name gets a new one.
  }
  failedTrials++;
  return undefined;
}

/** C++ as c++filt prints it, and Rust without its hash. Any other name is given back. */
export function demangle(name: string): string {
  if (name.length > LENGTH_LIMIT) return name;
  if (isRustSymbol(name)) {
    rust ??= loadRust();
    return rust(name) ?? name;
  }
  if (!name.startsWith("_Z")) return name;
  // A name can double in length with every few bytes, and nothing stops the C++ library once it has begun.
  const long = name.length > Trial.unneededLength;
  if (long && longestReading(name) > Trial.unneededReading && !tried(name)) return name;
  itanium ??= loadItanium();
  const short = /(?<![\w:])std::(string|istream|ostream|iostream)\b(>?)/g;
  return (
    itanium(name)?.replace(short, (_, type: string, close: string) => `std::${SPELT_OUT[type]}${close && " >"}`) ??
    (long ? tried(name) : undefined) ??
    name
  );
}
