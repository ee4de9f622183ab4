// Builds the HTML report's program and style, dist/page.js and dist/page.css, which only `export` reads.
import { build } from "esbuild";

await build({
  entryPoints: { page: "src/page/main.ts" },
  outdir: "dist",
  bundle: true,
  minify: true,
  format: "iife",
  target: "es2023",
  banner: { js: "/* sonde (MIT), with d3 (ISC, © Mike Bostock) and d3-flame-graph (Apache-2.0, © Martin Spier) */" },
  logLevel: "warning",
});
