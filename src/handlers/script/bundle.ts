/** A script and its own modules as one JavaScript module, and the way back from that to the user's files. */
import fs from "node:fs";
import { createRequire, SourceMap } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import type { BuildFailure, Loader, Plugin } from "esbuild";
import { SondeError, withCaret } from "../../model/errors.ts";

/** What stack traces call the module. */
const NAME = "sonde-script";
const LIBRARY = 'globalThis[Symbol.for("sonde")]';

export interface Position {
  readonly file: string;
  /** From 1 and from 0. */
  readonly line: number;
  readonly column: number;
  readonly text: string;
}

export function errorAt({ file, line, column, text }: Position, cause: string, next?: string): SondeError {
  const shown = path.relative(".", file).startsWith("../../") ? file : path.relative(".", file);
  return new SondeError(`${shown}:${line}:${column + 1}: ${cause}${withCaret(text, column)}`, next);
}

/** "sonde" is the sonde that runs the script, wherever it is installed. Packages stay where they are. */
function linking(library: object): Plugin {
  return {
    name: "sonde",
    setup(build) {
      build.onResolve({ filter: /^sonde$/ }, () => ({ path: "sonde", namespace: "sonde" }));
      build.onLoad({ filter: /^/, namespace: "sonde" }, () => ({
        contents: `export const { ${Object.keys(library)} } = ${LIBRARY};`,
      }));
      build.onResolve({ filter: /^[^./]/ }, async ({ path: name, kind, resolveDir, importer, pluginData }) => {
        if (pluginData) return undefined;
        const found = await build.resolve(name, { kind, resolveDir, importer, pluginData: true });
        if (!/\/node_modules\/.*\.[cm]?js$/.test(found.path)) return undefined;
        return { path: kind === "require-call" ? found.path : pathToFileURL(found.path).href, external: true };
      });
      build.onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path: file }) => {
        const source = fs.readFileSync(file, "utf8");
        if (!source.includes("import.meta")) return undefined;
        const meta = { url: pathToFileURL(file).href, filename: file, dirname: path.dirname(file) };
        const define = { "import.meta": JSON.stringify(meta) };
        const loader: Loader = file.endsWith("ts") ? "ts" : "js";
        const { code } = await build.esbuild.transform(source, {
          define,
          loader,
          sourcefile: file,
          sourcemap: "inline",
        });
        return { contents: code };
      });
    },
  };
}

export class Bundle {
  private constructor(
    readonly code: string,
    private readonly map: string,
    private readonly library: object,
  ) {}

  /** @param library what the script imports from "sonde" */
  static async of(file: string, library: object): Promise<Bundle> {
    if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) {
      throw new SondeError(`there is no script ${file}`, "Name a file, as in: sonde run script.ts -- COMMAND");
    }
    const esbuild = await import("esbuild");
    const entry = path.resolve(file);
    try {
      const { outputFiles } = await esbuild.build({
        entryPoints: [entry],
        absWorkingDir: "/",
        outfile: "/script.js",
        write: false,
        bundle: true,
        format: "esm",
        platform: "node",
        target: `node${process.versions.node}`,
        mainFields: ["main"],
        conditions: [],
        charset: "utf8",
        sourcemap: "external",
        loader: { [path.extname(entry)]: /\.[cm]?js$/.test(entry) ? "js" : "ts" },
        banner: { js: `var require = ${LIBRARY}.require;` },
        logLevel: "silent",
        plugins: [linking(library)],
      });
      const textOf = (end: string): string => outputFiles.find((output) => output.path.endsWith(end))!.text;
      return new Bundle(textOf(".js"), textOf(".map"), { ...library, require: createRequire(entry) });
    } catch (error) {
      const [first] = (error as Partial<BuildFailure>).errors ?? [];
      if (!first) throw error;
      if (!first.location) throw new SondeError(`${file} cannot be loaded: ${first.text}`);
      const { line, column, lineText: text } = first.location;
      const before = Buffer.from(text).toString("utf8", 0, column);
      throw errorAt({ file: path.resolve("/", first.location.file), line, column: before.length, text }, first.text);
    } finally {
      await esbuild.stop();
    }
  }

  /** Runs the top level. */
  async run(): Promise<void> {
    Object.assign(globalThis, { [Symbol.for("sonde")]: this.library });
    // A module runs once for each URL, and a program may run one script twice.
    const text = `${this.code}\n// ${process.hrtime.bigint()}\n//# sourceURL=${NAME}`;
    const { importModule }: typeof import("./import.ts") = require(path.join(__dirname, "import.cjs"));
    try {
      await importModule(`data:text/javascript;base64,${Buffer.from(text).toString("base64")}`);
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** What the script's own code threw, as an error that shows where. */
  explain(thrown: unknown): SondeError {
    const isOurs = thrown instanceof SondeError;
    const [cause, next] = isOurs ? [thrown.message, thrown.next] : [`the script threw ${String(thrown)}`];
    const frames = thrown instanceof Error ? `${thrown.stack}` : "";
    const [, line, column] = new RegExp(`${NAME}:(\\d+):(\\d+)`).exec(frames) ?? [];
    const position = line === undefined ? undefined : this.original(Number(line) - 1, Number(column) - 1);
    return position ? errorAt(position, cause, next) : new SondeError(cause, next);
  }

  positionOf(offset: number): Position | undefined {
    const lines = this.code.slice(0, offset).split("\n");
    return this.original(lines.length - 1, lines.at(-1)!.length);
  }

  private original(line: number, column: number): Position | undefined {
    const map = new SourceMap(JSON.parse(this.map));
    const entry = map.findEntry(line, column);
    if (!("originalSource" in entry)) return undefined;
    const { sources, sourcesContent } = map.payload;
    const source = sourcesContent[sources.indexOf(entry.originalSource)] ?? "";
    const text = source.split(/\r\n|[\n\r\u2028\u2029]/)[entry.originalLine] ?? "";
    const mark = text.startsWith("\ufeff") ? 1 : 0;
    return {
      file: path.resolve("/", decodeURIComponent(entry.originalSource)),
      line: entry.originalLine + 1,
      column: Math.max(0, entry.originalColumn - mark),
      text: text.slice(mark),
    };
  }
}
