import { beforeEach, expect, test } from "vitest";
import { readDefinitions, readEventFormat, readEventId, writeDefinitions } from "../../src/linux/tracefs.ts";
import { needs } from "../support/needs.ts";

const GROUP = `sonde_test_${process.pid}`;
beforeEach((context) => needs(context, "root"));

test("an event is defined, described and deleted", () => {
  writeDefinitions("uprobe", [`p:${GROUP}/one /bin/true:0x10 first=%di:s32`]);
  try {
    expect(readDefinitions("uprobe").join("\n")).toContain(`${GROUP}/one`);
    expect(readEventFormat(GROUP, "one")).toContain(`ID: ${readEventId(GROUP, "one")}\n`);
  } finally {
    writeDefinitions("uprobe", [`-:${GROUP}/one`]);
  }
  expect(readEventId(GROUP, "one")).toBeUndefined();
});

test("a refusal carries the kernel's reason and the word at fault", () => {
  const define = () => writeDefinitions("uprobe", [`p:${GROUP}/two /bin/true:0x10 first=%nonsense`]);
  expect(define).toThrow('invalid register name (at "%nonsense")');
});

test("a definition cannot carry a second command", () => {
  expect(() => writeDefinitions("uprobe", [`p:${GROUP}/three /bin/true:0x10\n-:${GROUP}/`])).toThrow("line break");
});
