/** Runs libzstd, as WebAssembly, without waiting for a promise. It never writes past the room that it is given. */
import path from "node:path";

/** Emscripten's module, which the package's own entry can only start asynchronously. */
interface Library {
  instantiateWasm(imports: object, receive: (instance: object) => void): void;
  init(): void;
  readonly HEAPU8: Uint8Array;
  _malloc(size: number): number;
  _free(pointer: number): void;
  _ZSTD_decompress(to: number, room: number, from: number, size: number): number;
  _ZSTD_isError(result: number): number;
}

declare const WebAssembly: {
  Module: new (bytes: Buffer) => object;
  Instance: new (module: object, imports: object) => object;
};

let loaded: Library | undefined;

function load(): Library {
  const folder = path.dirname(require.resolve("@bokuweb/zstd-wasm"));
  const library: Library = require(path.join(folder, "zstd.js")).Module;
  const code = new WebAssembly.Module(require("node:fs").readFileSync(path.join(folder, "zstd.wasm")));
  library.instantiateWasm = (imports, receive) => receive(new WebAssembly.Instance(code, imports));
  library.init();
  return library;
}

export function expandZstd(bytes: Buffer, room: number): Uint8Array {
  loaded ??= load();
  const from = loaded._malloc(bytes.length + room);
  if (from === 0) throw new Error("it needs over 2 GiB");
  try {
    const to = from + bytes.length;
    loaded.HEAPU8.set(bytes, from);
    const size = loaded._ZSTD_decompress(to, room, from, bytes.length);
    if (loaded._ZSTD_isError(size)) throw new Error(`error ${-size}`);
    return loaded.HEAPU8.slice(to, to + size);
  } finally {
    loaded._free(from);
  }
}
