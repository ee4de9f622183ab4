// Traces a small optimised program, or without a C compiler Node itself. It needs no root.
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";

const SONDE = path.join(import.meta.dirname, "../dist/sonde.cjs");

const SHOP = [
  ["trace", "price order->cents order->customer->name order->shipping", "--max-hits", "3"],
  ["count", "discount", "--by", "customer->country", "--if", "cents > 15000"],
  ["latency", "price", "--if", 'order->shipping == "COURIER"'],
].map((words) => [...words, "--", "./shop"]);

const NODE = [
  ["trace", "uv_fs_scandir path=$arg3:string"],
  ["count", "uv_fs_*"],
  ["latency", "uv_fs_scandir"],
].map((words) => [
  ...words,
  "--",
  process.execPath,
  "-e",
  "for (const at of ['/', '/etc', '/usr']) fs.readdirSync(at)",
]);

const quoted = (word) => (/^[\w./=-]+$/.test(word) ? word : word.includes("'") ? `"${word}"` : `'${word}'`);

const cwd = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-demo-"));
try {
  const compiler = spawnSync("cc", ["-O2", "-g", path.join(import.meta.dirname, "shop.c"), "-o", "shop"], { cwd });
  console.log(
    compiler.status === 0 ? "$ cc -O2 -g demo/shop.c -o shop" : "There is no C compiler, so this traces Node.",
  );
  for (const words of compiler.status === 0 ? SHOP : NODE) {
    console.log(`\n$ sonde ${words.map(quoted).join(" ")}`);
    process.exitCode = spawnSync(process.execPath, [SONDE, ...words], { cwd, stdio: "inherit" }).status ?? 1;
    if (process.exitCode !== 0) break;
  }
} finally {
  fs.rmSync(cwd, { recursive: true });
}
