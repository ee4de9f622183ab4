import fs from "node:fs";
import path from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { ROOT, run, scratch, shell, sonde } from "../support/run.ts";

const PAGES = ["README.md", ...fs.readdirSync(path.join(ROOT, "docs")).map((name) => `docs/${name}`)].filter((name) =>
  name.endsWith(".md"),
);
const textOf = (page: string) => fs.readFileSync(path.join(ROOT, page), "utf8");
const programsIn = (page: string) => Array.from(textOf(page).matchAll(/^```ts\n(.*?)^```/gms), ([, text]) => text);

const folder = scratch();

function withShop(name: string, text: string) {
  if (!fs.existsSync(path.join(folder, "shop")))
    shell(folder, `gcc -O2 -g "${ROOT}/demo/shop.c" -o shop; mkdir node_modules; ln -s "${ROOT}" node_modules/sonde`);
  fs.writeFileSync(path.join(folder, name), text);
}

test.for(PAGES)("the links of %s lead somewhere", (page) => {
  const links = Array.from(textOf(page).matchAll(/\]\(([^)#:]+)[)#]/g), ([, link]) => link);
  expect(links.filter((link) => !fs.existsSync(path.join(ROOT, path.dirname(page), link)))).toEqual([]);
});

test.for([
  [0, /name="Library".*orders +"FR"/s],
  [1, /^(Bakery|Library) saved 2049$/m],
] as const)("script %i of the page on handlers runs", ([index, output], context) => {
  needs(context, "gcc");
  withShop("script.ts", programsIn("docs/handlers.md")[index]);
  const { stdout, stderr } = sonde(folder, ["run", "script.ts", "--", "./shop"]);
  expect(stdout, stderr).toMatch(output);
});

test.for([
  [0, /price \{ 'order->cents': 11154 \}.*\[ 'COURIER' \] 332537/s],
  [1, /1,000,000.*price.*jump price/s],
] as const)("program %i of the page on the library runs", ([index, output], context) => {
  needs(context, "gcc");
  withShop("program.mjs", transformSync(programsIn("docs/library.md")[index], { loader: "ts", target: "node20" }).code);
  const { stdout, stderr } = run(folder, [process.execPath, "program.mjs"]);
  expect(stdout, stderr).toMatch(output);
});

test("every command has help with examples", () => {
  const commands = Array.from(
    sonde(folder, ["--help"])
      .stdout.split("Commands:")[1]
      .split("\n\n")[0]
      .matchAll(/^ {2}(\w+)/gm),
    ([, name]) => name,
  );
  expect(commands).toContain("trace");
  for (const name of commands.filter((one) => one !== "help"))
    expect(sonde(folder, [name, "--help"]).stdout).toMatch(new RegExp(`Examples?:.*sonde ${name}`, "s"));
});
