import fs from "node:fs";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, scratch, shell, sonde } from "../support/run.ts";
import { HEAD } from "./support.ts";

const PROGRAM = `
namespace list { struct Node { long id; Node *next; }; }
namespace tree { struct Node { long height; long id; }; }
__attribute__((noipa)) void visit(list::Node *first, list::Node *second, tree::Node *root, int k) {}
int main() {
  list::Node second = {2, nullptr}, first = {1, &second};
  tree::Node root = {9, 3};
  for (int k = 0; k < 2; k++) visit(&first, &second, &root, k);
}`;

test("a handler tells apart pointers to two types of one name", (context) => {
  needs(context, "g++");
  const folder = scratch({ "prog.cc": PROGRAM });
  shell(folder, "g++ -O2 -g prog.cc -o prog");
  const run = (other: string) => {
    const body = `const node = vars.k ? vars.${other} : vars.first; emit({ id: node.id });`;
    fs.writeFileSync(`${folder}/script.ts`, `${HEAD}probe("visit", ({ vars }) => { ${body} });`);
    const { stdout, stderr } = sonde(folder, ["run", "script.ts", "--json", "--", "./prog"]);
    return { stderr, ids: jsonLines(stdout).flatMap(({ values }) => values?.id ?? []) };
  };
  expect(run("second").ids).toEqual([1, 2]);
  expect(run("first.next").ids).toEqual([1, 2]);
  expect(run("root")).toEqual({ ids: [], stderr: expect.stringMatching(/has no id.*of one type/s) });
});
