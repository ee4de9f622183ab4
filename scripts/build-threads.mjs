// Builds what runs in a thread of its own, which needs a file to start from.
import { build } from "esbuild";

await build({
  entryPoints: ["src/engine/kernel/forks/thread.ts"],
  outfile: "dist/fork-guard.cjs",
  bundle: true,
  platform: "node",
  target: "node20",
  format: "cjs",
  packages: "external",
  logLevel: "warning",
});
