/** One call is one hit, on code that others wrote. */
import path from "node:path";
import { expect, test } from "vitest";
import { needs } from "../support/needs.ts";
import { scratch, shell, sonde } from "../support/run.ts";
import { compareCounts, countsOf, PYTHON } from "./oracles.ts";

const IMAGES = path.join(import.meta.dirname, "programs/images.c");
const GO_PROGRAM = path.join(import.meta.dirname, "../differential/programs/library.go");

let counters: [string, number][] | undefined;

/** How often the program itself says that each function was called. */
function callsByGcov(): [string, number][] {
  if (counters) return counters;
  const script = `gcc -w --coverage -c '${IMAGES}' && gcc --coverage images.o -lm && ./a.out >/dev/null && gcov -jt images.o`;
  const { files } = JSON.parse(shell(scratch(), script));
  const functions: { name: string; execution_count: number }[] = files.flatMap(
    (file: { functions: [] }) => file.functions,
  );
  counters = functions.filter(({ name }) => name.startsWith("stb")).map((one) => [one.name, one.execution_count]);
  return counters;
}

// An optimiser folds some calls away and vectorises others, so there may be fewer hits than calls, but never more.
test.for([
  ["gcc -O0", 1],
  ["gcc -O2", 0.9],
  ["clang -O2", 0.9],
] as const)("the stb libraries by %s count as gcov does", ([compiler, share], context) => {
  needs(context, "gcc", "gcov", compiler.split(" ")[0]!, "deb:libstb-dev");
  const folder = scratch();
  shell(folder, `${compiler} -w -g -o prog '${IMAGES}' -lm`);
  const hits = countsOf(folder, ["--engine", "jump", "stb*"], ["./prog"]);
  const called = callsByGcov().filter(([, calls]) => calls > 0);
  expect(called.length).toBeGreaterThan(100);
  expect(callsByGcov().filter(([name, calls]) => (hits.get(name) ?? 0) > calls)).toEqual([]);
  const exact = called.filter(([name, calls]) => hits.get(name) === calls);
  expect(exact.length / called.length).toBeGreaterThanOrEqual(share);
});

test("every function of Go's runtime can be planned, with inlined copies that have no row of their own", (context) => {
  needs(context, "go");
  const folder = scratch({ "empty.go": "package main\nfunc main() {}" });
  shell(folder, "go build -o prog empty.go", { CGO_ENABLED: "0" });
  const { status, stderr } = sonde(folder, ["count", "--dry-run", "runtime.*", "-x", "prog"]);
  expect(status, stderr).toBe(0);
});

test("Go's library counts the same with inlining as without", (context) => {
  needs(context, "go", "root");
  const folder = scratch();
  const build = `go build -gcflags='regexp/...=-l' -gcflags='math/big=-l' -o plain "$SRC"; go build -o fast "$SRC"`;
  shell(folder, build, { SRC: GO_PROGRAM, CGO_ENABLED: "0" });
  const count = (program: string) => countsOf(folder, ["regexp*", "math/big*"], [program], { GOGC: "off" });
  const plain = count("./plain");
  const called = [...count("./fast")].filter(([name, hits]) => hits > 0 && plain.has(name));
  expect(called.length).toBeGreaterThan(100);
  expect(countsOf(folder, ["csv.NewReader"], ["./fast"]).get("csv.NewReader")).toBe(1);
  expect(called).toEqual(called.map(([name]) => [name, plain.get(name)]));
});

test("python3.11's functions count as gdb's breakpoints do", (context) => {
  needs(context, "gdb", PYTHON[0]!, "deb:python3.11-dbg");
  const rows = compareCounts(scratch(), PYTHON[0]!, "PyImport_*", PYTHON, 12);
  expect(rows.length).toBeGreaterThan(2);
  expect(rows.filter(({ ours, theirs }) => ours !== theirs)).toEqual([]);
});

test("python3.11's inlined functions count once more for each turn of a script", (context) => {
  needs(context, PYTHON[0]!, "deb:python3.11-dbg");
  const statements = {
    PyThread_free_lock: "_thread.allocate_lock()",
    PyLong_FromSsize_t: "len(items)",
    PyList_AsTuple: "tuple(items)",
    PyList_Sort: "dir(_thread)",
    PyUnicode_FromOrdinal: "chr(300)",
    PyThreadState_GetDict: "repr({1: 2})",
  };
  const body = Object.values(statements).join("; ");
  const count = (turns: number) => {
    const script = `import _thread\nitems = [1, 2]\nfor _ in "x" * ${turns}: ${body}`;
    return countsOf(scratch(), Object.keys(statements), [PYTHON[0]!, "-S", "-B", "-c", script]);
  };
  const [few, many] = [count(100), count(300)];
  const each = Object.keys(statements).map((name) => [name, (many.get(name)! - few.get(name)!) / 200]);
  // Printing a dict enters and leaves the guard against cycles.
  expect(Object.fromEntries(each)).toEqual({
    ...Object.fromEntries(Object.keys(statements).map((name) => [name, 1])),
    PyThreadState_GetDict: 2,
  });
});
