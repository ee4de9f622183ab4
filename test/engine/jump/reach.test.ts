import { expect, test } from "vitest";
import { needs } from "../../support/needs.ts";
import { passesWhileProbed } from "./python.ts";
import { reachIn } from "./reach.ts";

test.for([
  ["/usr/bin/python3.11", "deb:python3.11-dbg"],
  ["/lib/x86_64-linux-gnu/libc.so.6", "deb:libc6-dbg"],
] as const)("nearly every function of %s can be taken", ([file, symbols], context) => {
  needs(context, symbols);
  const { entries, exits } = reachIn(file);
  expect(entries.share).toBeGreaterThan(0.999);
  expect(exits.share).toBeGreaterThan(0.98);
});

test("Python passes its own tests with every function probed at entry and exit", (context) => {
  passesWhileProbed(context, ["test_bool", "test_generators"]);
});
