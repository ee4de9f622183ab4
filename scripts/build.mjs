// Builds dist/. The code for Node is bundled as CommonJS, which starts several times faster than modules do.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import fs from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";
import "./build-page.mjs";

const require = createRequire(import.meta.url);

/** Nearly every run loads these, so they share the bundle's compiled code. The other packages load when needed. */
const BUNDLED = ["commander", "acorn", "acorn-walk", "fastest-levenshtein"];

/**
 * esbuild copies every property of a built-in module for each file that imports it, and commander loads
 * child_process, with all of Node's networking, for a feature that sonde does not use. Together they cost 10 ms.
 */
const lightBuiltins = {
  name: "light-builtins",
  setup(bundler) {
    bundler.onResolve({ filter: /^node:/ }, ({ path, kind, importer }) => {
      if (path === "node:child_process" && importer.includes("/commander/")) return { path, namespace: "unused" };
      return kind === "import-statement" ? { path, namespace: "builtin" } : undefined;
    });
    bundler.onLoad({ filter: /^/, namespace: "unused" }, () => ({ contents: "" }));
    bundler.onLoad({ filter: /^/, namespace: "builtin" }, ({ path }) => {
      const names = Object.keys(require(path)).map((name) => `export const ${name} = /* @__PURE__ */ get("${name}");`);
      const start = `const whole = require("${path}"), get = (name) => whole[name]; export default whole;`;
      return { contents: [start, ...names].join("\n") };
    });
  },
};

const forNode = {
  outdir: "dist",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  external: Object.keys(require("../package.json").dependencies).filter((name) => !BUNDLED.includes(name)),
  minifyWhitespace: true,
  lineLimit: 200,
  plugins: [lightBuiltins],
  logLevel: "warning",
};

await build({
  ...forNode,
  entryPoints: {
    main: "src/cli/main.ts",
    library: "src/api/index.ts",
    "fork-guard": "src/engine/kernel/forks/thread.ts",
  },
  supported: { "dynamic-import": false },
  banner: { js: `/* sonde (MIT), with ${BUNDLED.join(", ")} (each MIT: see its package) */` },
});

// Text that is all ASCII loads five times faster, and esbuild leaves regular expressions as they are.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const main = fs.readFileSync("dist/main.cjs", "utf8").replace(/[\x80-\uffff]/g, escaped);
fs.writeFileSync("dist/main.cjs", main);

const digest = createHash("sha256").update(main).digest("hex");
await build({
  ...forNode,
  entryPoints: { sonde: "src/cli/launch.ts", import: "src/handlers/script/import.ts" },
  define: { BUILD: JSON.stringify(digest.slice(0, 16)) },
  banner: { js: "#!/usr/bin/env node" },
});

for (const old of fs.readdirSync("dist").filter((name) => name.endsWith(".code"))) fs.rmSync(`dist/${old}`);
execFileSync(process.execPath, ["dist/sonde.cjs", "--version"], { env: { SONDE_BUILDING: "1" } });

// Under `sonde run`, a package that imports sonde gets the one that runs the script.
const names = Object.keys(require("../dist/library.cjs")).join(", ");
fs.writeFileSync(
  "dist/index.js",
  `import { createRequire } from "node:module";
export const { ${names} } =
  globalThis[Symbol.for("sonde")] ?? createRequire(import.meta.url)("./library.cjs");
`,
);

execFileSync(process.execPath, ["node_modules/.bin/tsc", "-p", "tsconfig.library.json"], { stdio: "inherit" });
