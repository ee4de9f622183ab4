import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, ROOT, run, scratch, shell, sonde } from "../support/run.ts";

const PROGRAM = `#include <memory>
#include <string>
#include <vector>
enum class State { idle, busy };
struct Base { int id; };
struct Order : Base { std::string owner; std::vector<int> prices; std::unique_ptr<Order> next; State state; Order *parent; };
struct { long opened; bool late; } shop = {3, true};
__attribute__((noipa)) Order *place(Order *order, const char *note) { asm(".nops 8"); return order; }
int main() {
  Order order{{7}, "Zoë", {5, 6}, std::make_unique<Order>(), State::busy, &order};
  order.next->id = 8;
  place(&order, "rush");
}`;

const SCRIPT = `import { emit, probe } from "sonde";
setInterval(() => {}, 1000);
probe("place", (hit) => {
  const { order, note } = hit.vars;
  const sum: number = order.id + order.parent.next.id + order.prices[1] + order.prices.length + hit.vars.shop.opened;
  if (order.state === "busy" && note.startsWith("ru") && hit.vars.shop.late) emit({ sum, owner: order.owner });
});
probe("place%return low=order->id:u8", (hit) => emit({ id: hit.retval.id + hit.vars.low }));
`;

/** Gives tsc's complaints about a script, by line. */
function complaints(folder: string, script: string): string[] {
  fs.writeFileSync(path.join(folder, "checked.ts"), script);
  const compilerOptions = {
    strict: true,
    noEmit: true,
    module: "preserve",
    types: ["node"],
    typeRoots: [path.join(ROOT, "node_modules/@types")],
    paths: { sonde: [path.join(ROOT, "dist/types/api/index.d.ts")] },
  };
  const project = { compilerOptions, files: ["checked.ts", "probes.d.ts"] };
  fs.writeFileSync(path.join(folder, "tsconfig.json"), JSON.stringify(project));
  const { stdout, stderr } = run(folder, [path.join(ROOT, "node_modules/.bin/tsc"), "--pretty", "false"]);
  return `${stdout}${stderr}`.split("\n").filter((line) => /^\S/.test(line));
}

function declare(folder: string, args: string[]): void {
  const { status, stderr } = sonde(folder, ["types", "-o", "probes.d.ts", ...args]);
  expect(status, stderr).toBe(0);
}

test("a script that runs passes tsc, and each wrong name or type fails it", (context) => {
  needs(context, "g++");
  const folder = scratch({ "prog.cc": PROGRAM, "script.ts": SCRIPT });
  shell(folder, "g++ -std=c++17 -O1 -g -o prog prog.cc");
  declare(folder, ["script.ts", "--", "./prog"]);
  const hits = jsonLines(sonde(folder, ["run", "--json", "script.ts", "--", "./prog"]).stdout);
  expect(hits.flatMap(({ values }) => values ?? [])).toEqual([{ sum: 26, owner: "Zoë" }, { id: 14 }]);
  const wrong = ["vars.ordre", "vars.order.next.ownr", 'vars.order.state === "bussy"', "vars.note * 2", "vars.shop.x"];
  const added = wrong.map((text) => `probe("place", (hit) => void (hit.${text}));\n`).join("");
  const lines = complaints(folder, SCRIPT + added).map((line) => /^checked\.ts\((\d+)/.exec(line)?.[1] ?? line);
  expect(lines).toEqual(wrong.map((_, index) => `${SCRIPT.split("\n").length + index}`));
});

test("the kernel's functions and tracepoints are declared from BTF", (context) => {
  needs(context, "root", "/sys/kernel/btf/vmlinux");
  const script = `import { emit, probe, tracepoint } from "sonde";
probe("vfs_read", (hit) => emit({ left: hit.vars.count - hit.vars.file.f_inode.i_size }), "kernel");
tracepoint("sched:sched_switch", (hit) => emit({ next: hit.vars.next_comm.startsWith("k") }));
`;
  const folder = scratch({ "script.ts": script });
  declare(folder, ["script.ts"]);
  expect(complaints(folder, script.replace("i_size", "i_sise"))).toEqual([expect.stringContaining("'i_sise'")]);
});

test("a value that a probe lists must exist", (context) => {
  needs(context, "/usr/bin/python3.11", "deb:python3.11-dbg");
  const { status, stderr } = sonde(scratch(), ["types", "-x", "/usr/bin/python3.11", "PyObject_Repr v->ob_tpye"]);
  expect([status, stderr]).toEqual([1, expect.stringContaining("Did you mean ob_type")]);
});
