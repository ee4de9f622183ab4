/** `sonde list`, and the errors that say what could have been named. */
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../support/run.ts";
import { countsOf } from "./oracles.ts";

const FILES = {
  "shapes.h": 'static inline __attribute__((always_inline)) int twice(int n) {\n  return printf("%d", n) * 2;\n}\n',
  "shop.cc": `#include <stdio.h>
#include <sys/sdt.h>
#include "shapes.h"
int stock = 3;
namespace geo {
__attribute__((noipa)) int scale(int size, long by) { return twice(size) * by; }
__attribute__((noipa)) int scale(const char *name) { return twice(*name); }
struct Grid { __attribute__((noipa)) int cells(int extra) const { return side + extra; } int side; };
}
int main(int count, char **) {
  DTRACE_PROBE1(shop, open, count);
  delete new volatile int(geo::scale(1, 2) + geo::scale("a") + geo::Grid{count}.cells(1));
}
`,
};

let built: string | undefined;

function shop(context: Parameters<typeof needs>[0]): string {
  needs(context, "g++", "deb:systemtap-sdt-dev");
  if (built) return built;
  const folder = scratch(FILES);
  shell(folder, "g++ -O2 -g -fno-allocation-dce -o shop shop.cc; strip -o stripped shop");
  built = folder;
  return folder;
}

const list = (folder: string, ...args: string[]) => jsonLines(sonde(folder, ["list", "--json", ...args]).stdout);

test("functions come with their parameters and places, and markers last", (context) => {
  const listed = list(shop(context), "-x", "shop").filter(({ name }) => /geo|twice|%/.test(name));
  expect(listed).toMatchObject([
    { name: "geo::Grid::cells", parameters: [{ name: "extra", type: "int" }], line: 8 },
    { signature: "geo::scale(int, long)", parameters: [{ name: "size" }, { name: "by" }], line: 6 },
    { signature: "geo::scale(char const*)", parameters: [{ name: "name", type: "const char *" }], line: 7 },
    { name: "twice", inlined: 2, file: expect.stringMatching(/shapes\.h$/) },
    { type: "marker", name: "%sdt_shop:open", parameters: [{ name: "$arg1", type: "s32" }] },
  ]);
  expect(listed[3]).not.toHaveProperty("address");
  expect(sonde(built!, ["list", "-x", "shop", "tw*"]).stdout).toMatch(
    /^twice\(int n\) +shapes.h:1 +only inlined, 2 times\n$/,
  );
});

test("all that is listed in libstdc++ is in nm's list, and can be named as it is listed", (context) => {
  const folder = shop(context);
  const library = shell(folder, "g++ -print-file-name=libstdc++.so.6").trim();
  const known = new Set(shell(folder, `nm -DC --defined-only '${library}'`).match(/(?<= [TWi] ).*?(?=@|$)/gm));
  const addresses = new Set(shell(folder, `nm -D --defined-only '${library}'`).match(/(?<=^0*)[1-9a-f]\w*/gm));
  const listed = list(folder, "-x", library, "std::*").filter((_, index) => index % 25 === 0);
  expect(listed.length).toBeGreaterThan(100);
  expect(listed.filter(({ address }) => !addresses.has(address.slice(2)))).toEqual([]);
  // As `list` prints them, and as c++filt does.
  const names = [...listed.map(({ signature }) => signature), ...[...known].filter((_, index) => index % 60 === 0)];
  const probes = names.filter((name) => !/thunk|clone|TLS/.test(name)).map((name, index) => `e${index}="${name}"`);
  const { stdout, stderr } = sonde(folder, ["count", "--dry-run", "--json", "-x", library, ...probes, "--", "./shop"]);
  const sites = jsonLines(stdout).filter(({ type }) => type === "site");
  expect(new Set(sites.map(({ event }) => event)).size, stderr).toBe(probes.length);
});

test("a command's libraries are listed too, and nothing found is an error", (context) => {
  const folder = shop(context);
  expect(list(folder, "qsort", "--", "./shop")).toMatchObject([{ object: expect.stringContaining("libc.so") }]);
  expect(sonde(folder, ["list", "-x", "shop", "zz*"])).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/no function matches/),
  });
});

test("names with spaces and signs need no quotes", (context) => {
  const probes = ["a=operator new(unsigned long)", "b=Grid::cells(int) const", "c=*@shapes.h", "d=%open", "twice:1"];
  expect(Object.fromEntries(countsOf(shop(context), probes, ["./shop"]))).toMatchObject({
    b: 1,
    c: 2,
    d: 1,
    twice_L1: 2,
    a: 1,
  });
});

test.for([
  ["shop", "geo::scael", /Did you mean geo::scale\?/],
  ["shop", "solid::scale", /Did you mean geo::scale\?/],
  ["shop", "twise", /Did you mean twice/],
  ["shop", "scale(double)", /"geo::scale\(int, long\)"/],
  ["shop", "scale@shapes.h", /It is in .*shop\.cc/],
  ["shop", "stock", /is a variable/],
  ["shop", "shapes.h", /is a file.*shapes\.h:LINE/s],
  ["shop", "shaeps.h:2", /Did you mean shapes\.h/],
  ["shop", "shop.cc:4", /nearest lines with code are shop\.cc:6/],
  ["shop", "twice%return", /an inlined copy has no return/],
  ["shop", "%sdt_shop:opne", /Did you mean %sdt_shop:open/],
  ["shop", "0x1", /as linked/],
  ["stripped", "scale", /It may be static or inlined/],
  ["stripped", "shop.cc:6", /no debug information/],
] as const)("in %s, %s is refused with what would work", ([file, probe, message], context) => {
  const outcome = sonde(shop(context), ["trace", "-x", file, probe, "--", `./${file}`]);
  expect(outcome).toMatchObject({ status: 125, stdout: "", stderr: expect.stringMatching(message) });
});
