/**
 * Starts the command line from code that V8 has already compiled, which saves a third of a short run. The build
 * leaves that code beside the bundle. Under another version of Node, the first run leaves it in the user's cache.
 */
import fs from "node:fs";
import path from "node:path";
import { Script } from "node:vm";
import { cacheFolder, store } from "../api/cache.ts";

/** A digest of the bundle, which the build supplies. */
declare const BUILD: string;

const filename = path.join(__dirname, "main.cjs");
const source = `(function (require, __dirname) {${fs.readFileSync(filename, "latin1")}\n})`;
const name = `${BUILD}-${process.version}-${process.arch}.code`;

function compiledIn(folder: string | undefined): Script | undefined {
  const file = folder && path.join(folder, name);
  return file && fs.existsSync(file) ? new Script(source, { filename, cachedData: fs.readFileSync(file) }) : undefined;
}

/** V8 keeps only the functions that it has compiled, so it must compile them all. */
function compileWhole(keep: (code: Buffer) => void): Script {
  const { setFlagsFromString }: typeof import("node:v8") = require("node:v8");
  setFlagsFromString("--no-lazy");
  const script = new Script(source, { filename });
  setFlagsFromString("--lazy");
  keep(script.createCachedData());
  return script;
}

function compiledForUser(): Script {
  const folder = cacheFolder("sonde/code");
  if (!folder) return new Script(source, { filename });
  return compiledIn(folder) ?? compileWhole((code) => store(path.join(folder, name), code));
}

const script = process.env.SONDE_BUILDING
  ? compileWhole((code) => fs.writeFileSync(path.join(__dirname, name), code))
  : (compiledIn(__dirname) ?? compiledForUser());
script.runInThisContext()(require, __dirname);
