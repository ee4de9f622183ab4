import fs from "node:fs";
import { expect, test } from "vitest";
import { MapFlag, MappedMemory, Protection } from "../../src/linux/memory.ts";
import { scratch } from "../support/run.ts";

test("a mapped file shows its bytes, and is gone once disposed", () => {
  const file = `${scratch({ text: "hello" })}/text`;
  const descriptor = fs.openSync(file, "r");
  {
    using mapped = new MappedMemory(5, Protection.read, MapFlag.private, descriptor);
    expect(Buffer.from(mapped.bytes).toString()).toBe("hello");
    expect(fs.readFileSync("/proc/self/maps", "utf8")).toContain(file);
  }
  fs.closeSync(descriptor);
  expect(fs.readFileSync("/proc/self/maps", "utf8")).not.toContain(file);
});

test("a failure names the call and its code", () => {
  expect(() => new MappedMemory(5, Protection.read, MapFlag.private, -1)).toThrow("mmap: bad file descriptor");
});
