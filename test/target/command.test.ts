import fs from "node:fs";
import { buildSync } from "esbuild";
import { beforeAll, expect, test } from "vitest";
import { holdCommand } from "../../src/engine/command.ts";
import { ROOT, run, scratch, shell } from "../support/run.ts";

const folder = scratch({
  "start.ts": `
    import { holdCommand } from "${ROOT}/src/engine/command.ts";
    const command = holdCommand(process.argv.slice(2));
    if (process.env.DIE) process.kill(process.pid, "SIGKILL");
    command.release();
    command.ended.then((status) => { process.exitCode = status; });`,
  bare: 'echo "$1"; exit 4',
  orphan: "#!/no/such/interpreter\n",
  garbage: "\0\0\0\0",
});
const START = `${process.execPath} start.cjs`;

beforeAll(() => {
  shell(folder, `chmod +x bare orphan garbage; ln -s ${ROOT}/node_modules .`);
  buildSync({
    entryPoints: [`${folder}/start.ts`],
    outfile: `${folder}/start.cjs`,
    bundle: true,
    platform: "node",
    target: "node20",
    packages: "external",
  });
});

test("a held command has run nothing, and gives its status once released", async () => {
  using command = holdCommand(["sh", "-c", `touch ${folder}/ran; kill -TERM $$`]);
  expect(fs.readlinkSync(`/proc/${command.pid}/exe`)).toContain("sonde-launcher");
  command.release();
  expect(await command.ended).toBe(143);
  expect(fs.existsSync(`${folder}/ran`)).toBe(true);
});

test("it never runs if sonde dies first", () => {
  const { stdout, signal } = run(folder, [...START.split(" "), "echo", "ran"], { DIE: "1" });
  expect([signal, stdout]).toEqual(["SIGKILL", ""]);
});

test("it has the descriptors, signals, limits, environment and bytes that it would have had", () => {
  const look = `sh -c 'ls /proc/self/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status; ulimit -n; env | grep -v ^_= | sort; printf %s "$0" | od -x' $'\\xff'`;
  const under = (prefix: string): string =>
    shell(folder, `ulimit -Sn 321; trap '' HUP RTMIN RTMAX; ${prefix} ${look} 3<bare 7< <(:) 40<bare; :`);
  expect(under(START)).toBe(under(""));
});

test("a script without a first line runs in the shell", () => {
  expect(run(folder, [...START.split(" "), "./bare", "word"])).toMatchObject({ status: 4, stdout: "word\n" });
});

test.for([
  ["missing", 127],
  ["orphan", 127],
  ["garbage", 126],
  ["start.ts", 126],
] as const)("%s fails with %i", ([name, status]) => {
  expect(() => holdCommand([`${folder}/${name}`]).release()).toThrow(expect.objectContaining({ status }));
});
