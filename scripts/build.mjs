// Builds dist/. No code for Node stays a module, since those start several times slower.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";
import { buildParts } from "./build-parts.mjs";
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
  bundle: true,
  platform: "node",
  target: "node20",
  external: Object.keys(require("../package.json").dependencies).filter((name) => !BUNDLED.includes(name)),
  minifyWhitespace: true,
  lineLimit: 200,
  plugins: [lightBuiltins],
  logLevel: "warning",
};
const commonJs = { ...forNode, outdir: "dist", outExtension: { ".js": ".cjs" }, format: "cjs" };
const banner = { js: `/* sonde (MIT), with ${BUNDLED.join(", ")} (each MIT: see its package) */` };

const define = await buildParts({
  ...forNode,
  entryPoints: { main: "src/cli/main.ts", library: "src/api/index.ts" },
  banner,
});
await build({
  ...commonJs,
  entryPoints: { sonde: "src/launch/command.ts" },
  define,
  banner: { js: "#!/usr/bin/env node" },
});
await build({
  ...commonJs,
  entryPoints: {
    library: "src/launch/library.ts",
    import: "src/handlers/script/import.ts",
    "fork-guard": "src/engine/kernel/forks/thread.ts",
  },
  define,
});

for (const old of fs.readdirSync("dist").filter((name) => name.endsWith(".code"))) fs.rmSync(`dist/${old}`);
execFileSync(process.execPath, ["dist/sonde.cjs", "--version"], { env: { SONDE_BUILDING: "1" } });

// Under `sonde run`, a package that imports sonde gets the one that runs the script.
const names = Object.keys(require("../dist/library.cjs").library).join(", ");
fs.writeFileSync(
  "dist/index.js",
  `import { createRequire } from "node:module";
export const { ${names} } =
  globalThis[Symbol.for("sonde")] ?? createRequire(import.meta.url)("./library.cjs").library;
`,
);

execFileSync(process.execPath, ["node_modules/.bin/tsc", "-p", "tsconfig.library.json"], { stdio: "inherit" });
