import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { expect, test } from "vitest";
import { has, needs } from "../support/needs.ts";
import { run, scratch, shell } from "../support/run.ts";
import { RUSTC } from "../support/rustc.ts";
import { commandsOf, withSonde } from "./examples.ts";

/** PostgreSQL does not run as root. This user can still read a checkout in root's home. */
const NOBODY =
  "setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps=+dac_read_search --ambient-caps=+dac_read_search";

async function freePort(): Promise<number> {
  const server = net.createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as net.AddressInfo;
  await once(server.close(), "close");
  return port;
}

test("slow queries are shown with their text, and no others", async (context) => {
  needs(context, "deb:postgresql-15", "setpriv");
  const folder = scratch();
  const stop = "trap 'pg_ctl stop -D data -m immediate 2>/dev/null || true' EXIT";
  const script = [stop, ...commandsOf("recipes.md", "Which queries")].join("\n");
  const argv = [...(has("root") ? NOBODY.split(" ") : []), "timeout", "90", "bash", "-ec", script];
  const { status, stdout, stderr } = run(folder, argv, { ...withSonde(), HOME: folder, PGPORT: `${await freePort()}` });
  expect(status, stderr).toBe(0);
  expect(stdout).toContain("actually processed: 100/100");
  const lines = fs.readFileSync(path.join(folder, "slow.txt"), "utf8").trim().split("\n");
  expect(lines.at(-1)).toContain(`sql="SELECT pg_sleep(0.05), 'my argument'"`);
  const milliseconds = lines
    .map((line) => /took ([\d.]+) (m?)s$/.exec(line))
    .map((took) => +took![1]! * (took![2] ? 1 : 1000));
  expect(Math.min(...milliseconds)).toBeGreaterThanOrEqual(20);
});

// In both, `often` allocates 500 times 40 bytes, and `much` 3 times a million.
const CXX = `#include <vector>
void *volatile kept;
void often() { std::vector<char> bytes(40); kept = bytes.data(); }
void much() { std::vector<char> bytes(1000000); kept = bytes.data(); }
int main() { for (int i = 0; i < 503; i++) i < 500 ? often() : much(); }`;
const RUST = `use std::hint::black_box;
fn often() { black_box(Vec::<u8>::with_capacity(40)); }
fn much() { black_box(vec![0u8; 1000000]); }
fn main() { for i in 0..503 { if i < 500 { often() } else { much() } } }`;

test.for([
  ["g++", "prog.cc", CXX, "g++ -O2 -g -o prog prog.cc"],
  ["rustc", "prog.rs", RUST, `${RUSTC} -O -g prog.rs`],
] as const)(
  "allocations are ranked by calls and by bytes, in a program by %s",
  ([tool, name, source, build], context) => {
    needs(context, tool);
    const folder = scratch({ [name]: source });
    const output = shell(folder, [build, ...commandsOf("recipes.md", "Who allocates")].join("\n"), withSonde());
    expect(output).toMatch(/^count.*\n *500 .*(?:\n.+)*\boften\b/);
    const stacks = fs.readFileSync(path.join(folder, "bytes.folded"), "utf8").split("\n");
    const bytesOf = (caller: RegExp) =>
      stacks.reduce((sum, line) => sum + (caller.test(line) ? Number(line.split(" ").at(-1)) : 0), 0);
    expect([bytesOf(/\boften\b/), bytesOf(/\bmuch\b/)]).toEqual([20_000, 3_000_000]);
    expect(fs.readFileSync(path.join(folder, "bytes.svg"), "utf8")).toContain("much");
  },
);
