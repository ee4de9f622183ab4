// Builds the command line and the library as parts, split where the source imports lazily. src/launch/ loads them.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { parse } from "acorn";
import { simple } from "acorn-walk";
import { build } from "esbuild";

const FOLDER = "dist/parts";

const loading = ({ value }) =>
  value.startsWith("./") ? `__load("${path.basename(value, ".js")}")` : `require("${value}")`;

function bindingsOf({ specifiers }) {
  return specifiers.map(({ imported, local }) => `${imported.name}:${local.name}`);
}

/** V8 can start a script from compiled code, and Node 20 offers that for no module. So each becomes a function. */
function asFunction(module) {
  const edits = [];
  const exported = [];
  const replace = ({ start, end }, text) => edits.push({ start, end, text });
  simple(parse(module, { ecmaVersion: "latest", sourceType: "module" }), {
    ImportDeclaration: (node) => replace(node, `const{${bindingsOf(node)}}=${loading(node.source)};`),
    ImportExpression: (node) => replace(node, `(async()=>${loading(node.source)})()`),
    ExportNamedDeclaration(node) {
      exported.push(...node.specifiers.map((one) => `${one.exported.name}:${one.local.name}`));
      replace(node, "");
    },
  });
  const body = edits
    .sort((a, b) => b.start - a.start)
    .reduce((text, edit) => text.slice(0, edit.start) + edit.text + text.slice(edit.end), module);
  return `(function(require,__dirname,__load){"use strict";${body}\nreturn{${exported}}})`;
}

/** Text that is all ASCII loads five times faster, and esbuild leaves regular expressions as they are. */
function asAscii(text) {
  return text.replace(/[\x80-\uffff]/g, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** Gives the constants that the launcher declares. */
export async function buildParts(options) {
  const { outputFiles } = await build({
    ...options,
    outdir: FOLDER,
    format: "esm",
    splitting: true,
    write: false,
  });
  fs.rmSync(FOLDER, { recursive: true, force: true });
  fs.mkdirSync(FOLDER, { recursive: true });
  const digest = createHash("sha256");
  for (const file of outputFiles) {
    const text = asAscii(asFunction(file.text));
    fs.writeFileSync(file.path, text);
    digest.update(text);
  }
  const names = outputFiles.map((file) => path.basename(file.path, ".js"));
  return { BUILD: JSON.stringify(digest.digest("hex").slice(0, 16)), PARTS: JSON.stringify(names) };
}
