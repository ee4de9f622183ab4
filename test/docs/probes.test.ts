import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { commandsOf, withSonde } from "./examples.ts";

test("the first examples of the page on probes run", (context) => {
  needs(context, "deb:python3.11-dbg");
  const output = shell(scratch(), commandsOf("probes.md", "Probes").join(""), withSonde());
  expect(output).toMatch(/PyObject_Repr\(PyObject \*v\).*type="float".*made.*PyFloat_FromString__return/s);
});
