import { expect, type TestContext, test } from "vitest";
import { reservedInstructions } from "../../src/define/kernel/patched.ts";
import { Binaries } from "../../src/target/binaries.ts";
import { kernelFiles } from "../guest/kernels.ts";
import { needs } from "../support/needs.ts";
import { shell, sonde } from "../support/run.ts";
import { Vmlinux } from "./probe-sample.ts";

/** The first test to ask may have to fetch the kernel. */
const FETCHING = { timeout: 600_000 };

function define(context: TestContext, ...probes: string[]) {
  const { vmlinux } = kernelFiles(context, "6.12");
  return sonde("/", ["probe", "-k", vmlinux, ...probes.flatMap((probe) => ["-D", probe])]);
}

test("definitions in a real kernel agree with perf's", FETCHING, (context) => {
  // perf writes other types when it cannot read from tracefs which ones the kernel has.
  needs(context, "root", "perf", "gdb", "nm");
  const vmlinux = new Vmlinux(kernelFiles(context, "6.12").vmlinux);
  const chains = "file->f_path.dentry->d_name.name:string buf:string@user count:x pos[0]";
  const probes = ["vfs_read $params", "vfs_read%return $retval", "do_open file", `vfs_write ${chains}`];
  expect(probes.map((probe) => vmlinux.compare(probe))).toEqual(probes.map(() => "same"));
});

test("same-named statics each get their own site, counted from _text", FETCHING, (context) => {
  needs(context, "nm");
  const symbols = shell("/", `nm -n ${kernelFiles(context, "6.12").vmlinux} | grep -E ' (_text|m_next)$' | cut -c1-16`);
  const [text = 0n, ...statics] = symbols
    .split(/\s/)
    .filter(Boolean)
    .map((hex) => BigInt(`0x${hex}`));
  const places = statics.map((address) => `_text+${address - text}`);
  expect(places.length).toBeGreaterThan(1);
  const expected = [
    ...places.map((place) => `r:probe/m_next__return ${place}`),
    ...places.map((place) => `p:probe/m_next ${place} arg1=%di:x64 arg2=%si:x64 arg3=%dx:x64`),
    `r:probe/e__return ${places[0]}`,
  ];
  const { stdout } = define(context, "m_next%return", "m_next $params", `e=${places[0]}%return`);
  expect(stdout.trim().split("\n").sort()).toEqual(expected.sort());
});

test("a glob leaves out the padding before functions", FETCHING, (context) => {
  const { vmlinux } = kernelFiles(context, "6.12");
  const { stdout } = sonde("/", ["probe", "-k", vmlinux, "-D", "*vfs_readlink"]);
  expect(stdout).toMatch(/^p:probe\/vfs_readlink _text\+\d+\n$/);
});

test.for([
  ["vfs_read+4%return", "needs a function's entry"],
  ["do_open%return", "inlined into path_openat"],
  ["vfs_read runqueues.nr_running", "per-CPU"],
])("%s is refused", FETCHING, ([probe = "", reason = ""], context) => {
  expect(define(context, probe)).toMatchObject({ status: 254, stdout: "", stderr: expect.stringContaining(reason) });
});

test("a compressed module that is not loaded is read with its debug file, relocated", FETCHING, (context) => {
  const { root, release } = kernelFiles(context, "6.12");
  const module = `${root}/lib/modules/${release}/kernel/drivers/block/loop.ko.xz`;
  expect(sonde("/", ["probe", "-m", module, "-D", "lo_ioctl cmd max_loop"]).stdout).toBe(
    "p:probe/lo_ioctl loop:lo_ioctl+0 cmd=%dx:x32 max_loop=@max_loop+0:s32\n",
  );
});

test("a tracepoint's static branch is known to take no probe", FETCHING, (context) => {
  const binary = new Binaries().open(kernelFiles(context, "6.12").vmlinux);
  const reserved = reservedInstructions(binary);
  const { address, size } = binary.symbols.named("kfree")[0]!;
  const reasons = Array.from({ length: size }, (_, offset) => reserved(address + offset));
  expect(reasons[0]).toBeUndefined();
  expect(reasons).toContainEqual(expect.stringContaining("static branch"));
});
