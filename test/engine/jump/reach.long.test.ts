import { expect, test } from "vitest";
import { passesWhileProbed } from "./python.ts";
import { reachIn } from "./reach.ts";

test("nearly every function of Node can be taken", () => {
  const { entries, exits } = reachIn(process.execPath);
  expect(entries.share).toBeGreaterThan(0.999);
  expect(exits.share).toBeGreaterThan(0.98);
});

test.for(["dict", "list", "re", "struct", "exceptions", "thread", "fork1", "popen", "ctypes", "float", "gc"])(
  "Python passes test_%s with every function probed at entry and exit",
  (name, context) => passesWhileProbed(context, [`test_${name}`]),
);
