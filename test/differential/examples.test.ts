/** The README's two commands on Debian's python3.11, against gdb's breakpoints on the same functions. */
import fs from "node:fs";
import path from "node:path";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { AS_NOBODY, jsonLines, run, scratch, shell, sondeForAnyone } from "../support/run.ts";

const PYTHON = "/usr/bin/python3.11";
const COMMAND = ["--", PYTHON, "-S", "-B", "script.py"];
const ENVIRONMENT = ["env", "-i", "PYTHONHASHSEED=0", "LC_ALL=C.UTF-8"];

const SCRIPT = `class Café: pass
for thing in 1, 2.5, "text", [None, (True,)], {b"": Café}: repr(thing)
for ordinal in 65, 127, 128, 233, 233, 0x65e5, 0x1f600, 233: chr(ordinal)
`;

/** gdb also stops in a piece of a function that was inlined back into the function itself, which is no second call. */
const ORACLE = `import json
shown = {}
class Watch(gdb.Breakpoint):
    def __init__(self, name, read):
        super().__init__(name)
        self.read, self.values = read, shown.setdefault(name, [])
    def stop(self):
        frame = gdb.newest_frame()
        if frame.type() != gdb.INLINE_FRAME or frame.older().name() != frame.name():
            self.values.append(self.read())
Watch("PyObject_Repr", lambda: gdb.parse_and_eval("v->ob_type->tp_name").string("utf8"))
Watch("PyUnicode_FromOrdinal", lambda: int(gdb.parse_and_eval("ordinal")))
gdb.execute("run")
json.dump(shown, open("gdb.json", "w"))
`;

let made: { folder: string; types: string[]; ordinals: number[] } | undefined;

function shownByGdb() {
  const folder = scratch({ "script.py": SCRIPT, "oracle.py": ORACLE });
  const settings = [
    "-iex",
    "set auto-load off",
    "-iex",
    "set debuginfod enabled off",
    "-ex",
    "set startup-with-shell off",
  ];
  const gdb = shell(folder, "command -v gdb").trim();
  const { stderr } = run(folder, [
    ...ENVIRONMENT,
    gdb,
    "-nx",
    "-batch",
    ...settings,
    "-x",
    "oracle.py",
    "--args",
    ...COMMAND.slice(1),
  ]);
  expect(stderr).not.toContain("Error");
  const shown = JSON.parse(fs.readFileSync(path.join(folder, "gdb.json"), "utf8"));
  return { folder, copy: sondeForAnyone(), types: shown.PyObject_Repr, ordinals: shown.PyUnicode_FromOrdinal };
}

test.for([
  ["as root", ["root"], [], "auto"],
  ["as root, on the kernel engine", ["root"], [], "kernel"],
  ["as an ordinary user", ["setpriv"], AS_NOBODY, "auto"],
] as const)("they give gdb's values %s", ([, more, become, engine], context) => {
  needs(context, PYTHON, "deb:python3.11-dbg", "gdb", ...more);
  made ??= shownByGdb();
  const { folder, copy, types, ordinals } = made;
  const user = process.getuid?.() === 0 ? become : [];
  const sonde = (...args: string[]) => {
    const argv = [...user, ...ENVIRONMENT, ...copy, ...args, "--json", "--engine", engine];
    const { status, stdout, stderr } = run(folder, [...argv, ...COMMAND]);
    expect(status, stderr).toBe(0);
    return jsonLines(stdout).slice(0, -1);
  };

  expect(types).toEqual(expect.arrayContaining(["float", "NoneType", "type"]));
  expect(sonde("trace", "PyObject_Repr type=v->ob_type->tp_name").map(({ values }) => values.type)).toEqual(types);

  const counted = new Map<number, number>();
  for (const ordinal of ordinals.filter((one) => one > 127)) counted.set(ordinal, (counted.get(ordinal) ?? 0) + 1);
  expect(counted.get(233)).toBe(3);
  const counts = sonde("count", "PyUnicode_FromOrdinal", "--by", "ordinal", "--if", "ordinal > 127");
  expect(new Map(counts.map(({ key, count }) => [key[0], count]))).toEqual(counted);
});
