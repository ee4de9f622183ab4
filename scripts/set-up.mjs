// Brings a fresh clone to a built one, and installs the Debian packages that the files given as arguments list.
import { spawnSync } from "node:child_process";
import fs from "node:fs";

const succeeds = (program, ...words) => spawnSync(program, words, { stdio: "ignore" }).status === 0;

function run(program, ...words) {
  const { status } = spawnSync(program, words, { stdio: ["inherit", 2, 2] });
  if (status === 0) return;
  console.error(`set-up failed: ${program} ${words.join(" ")}`);
  process.exit(1);
}

function installPackages(list) {
  const wanted = fs.readFileSync(list, "utf8").replace(/#.*/g, "").split(/\s+/).filter(Boolean);
  const query = spawnSync("dpkg-query", ["-Wf", "$".concat("{Package} $", "{db:Status-Status}\n")], {
    encoding: "utf8",
  });
  const installed = new Set(query.stdout?.split("\n"));
  const missing = [...new Set(wanted)].filter((name) => !installed.has(`${name} installed`));
  if (missing.length === 0) return;
  const asRoot = process.getuid() === 0 ? [] : ["sudo"];
  const maySudo = () => succeeds("sudo", "-n", "true") || (process.stdin.isTTY && succeeds("sudo", "-v"));
  if (!succeeds("apt-get", "--version") || (asRoot.length > 0 && !maySudo())) {
    console.error(`Without apt and root or sudo, whatever needs these is skipped: ${missing.join(" ")}`);
    return;
  }
  const apt = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"];
  run(...apt, "update");
  run(...apt, "install", "-y", "--no-install-recommends", ...missing);
}

for (const list of process.argv.slice(2)) installPackages(list);

const stamp = fs.statSync("node_modules/.package-lock.json", { throwIfNoEntry: false });
if (!stamp || stamp.mtimeMs < fs.statSync("package-lock.json").mtimeMs) {
  // Under `npm install -g .`, npm passes that option on in the environment.
  run("npm", "ci", "--global=false", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund");
}
run(process.execPath, "scripts/build.mjs");
