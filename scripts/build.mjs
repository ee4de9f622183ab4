// Builds dist/: the command as one CommonJS bundle, which starts several times faster than modules do.
import { build } from "esbuild";
import "./build-page.mjs";
import "./build-threads.mjs";

await build({
  entryPoints: ["src/cli/main.ts"],
  outfile: "dist/sonde.cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  packages: "external",
  supported: { "dynamic-import": false },
  banner: { js: "#!/usr/bin/env node" },
  logLevel: "warning",
});
