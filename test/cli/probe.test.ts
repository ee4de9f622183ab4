import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { describe, expect, type TestContext, test } from "vitest";
import { needs } from "../support/needs.ts";
import { jsonLines, run, scratch, shell, sonde } from "../support/run.ts";

const SOURCE = `#include <stdio.h>
struct item { int id; char tag[8]; unsigned flags : 3; int delta : 4; const char *name; long pair[2]; };
long total = 41;
static inline __attribute__((always_inline)) int twice(int k) { putchar(k); return 2 * k; }
__attribute__((noipa)) int visit(struct item *item, int depth, double weight) {
  int next = depth + 1;
  puts(item->name);
  return twice(depth) + next + weight;
}
__attribute__((noipa)) int sum(int a, int b) {
  int both = a * 3 + b;
  return both + 1;
}
int main(void) {
  struct item item = { -7, "tag", 5, -2, "first", { 3, 4 } };
  total++;
  return visit(&item, 10, 0) + sum(1, 2) != 37;
}
`;

let built: string | undefined;

function program(context: TestContext): string {
  needs(context, "gcc");
  if (!built) {
    built = scratch({ "prog.c": SOURCE });
    shell(built, "gcc -g -O2 prog.c -o prog; gcc -g -O0 prog.c -o plain; gcc -s -O2 prog.c -o bare");
  }
  return built;
}

const probe = (folder: string, ...args: string[]) => sonde(folder, ["probe", ...args]);
const argumentsIn = (output: string): string[] => output.trim().split(" ").slice(2);

describe("definitions", () => {
  test("values become fetch arguments, under perf's names", (context) => {
    const values = "depth item->name:string item->flags item->pair item->tag n=item->id:x $arg2 %ax:u8 $comm";
    const { stdout } = probe(program(context), "-x", "prog", "-D", `visit ${values}`);
    expect(stdout).toMatch(/^p:probe_prog\/visit \/.*\/prog:0x[\da-f]+ /);
    expect(argumentsIn(stdout)).toEqual([
      ...["depth=%si:s32", "name=+0(+16(%di)):string", "flags=+12(%di):b3@0/8", "pair=+24(%di):s64[2]"],
      ...["tag=+4(%di):string", "n=+0(%di):x32", "%si:s32", "%ax:u8", "$comm"],
    ]);
  });

  test.for([
    ["sum:2 both", "computed"],
    ["visit weight", "floating-point"],
    ["visit%return depth", "entry"],
    ["visit item->delta", "no sign"],
  ])("%s is refused, with a pointer to sonde trace", ([text = "", reason = ""], context) => {
    const { status, stdout, stderr } = probe(program(context), "-x", "prog", "-D", text);
    expect([status, stdout]).toEqual([161, ""]);
    expect(stderr).toContain(reason);
    expect(stderr).toContain("sonde trace");
  });

  test("$params leaves out what cannot be fetched, and says so", (context) => {
    const { stdout, stderr } = probe(program(context), "-x", "prog", "-D", "visit $params");
    expect(argumentsIn(stdout)).toEqual(["item=%di:x64", "depth=%si:s32"]);
    expect(stderr).toMatch(/'weight'.*left out/);
  });

  test("events are named as perf names them, and a repeated EVENT is one event", (context) => {
    const probes = ["visit", "visit", "visit:2", "sum%return", "g:e=sum", "g:e=main", "[sv][ui][ms]*"];
    const { stdout } = probe(program(context), "-x", "prog", ...probes.flatMap((one) => ["-D", one]));
    const names = stdout.match(/^\S+/gm)?.map((name) => name.replace("probe_prog/", ""));
    expect(names?.slice(0, 6)).toEqual(["p:visit", "p:visit_1", "p:visit_L2", "r:sum__return", "p:g/e", "p:g/e"]);
    expect(names?.slice(6).sort()).toEqual(["p:sum", "p:visit_2"]);
  });

  test("--symfs and --target-ns say where files are", async (context) => {
    needs(context, "root", "objcopy");
    const folder = program(context);
    const define = (...args: string[]) => probe(folder, ...args, "-D", "visit depth").stdout;
    const id = shell(folder, "readelf -n prog | awk '/Build ID/ { printf $3 }'");
    const debug = `other/usr/lib/debug/.build-id/${id.slice(0, 2)}`;
    shell(
      folder,
      `mkdir -p ${debug}; objcopy --only-keep-debug prog ${debug}/${id.slice(2)}.debug; strip -o less prog`,
    );
    expect(define("-x", "less")).toBe("");
    expect(define("-x", "less", "--symfs", "other")).toMatch(/less:0x\w+ depth=%si:s32\n$/);

    const script = "mount -t tmpfs none /mnt; cp prog /mnt/in; ln -s /mnt/in /mnt/link; echo; read";
    const holder = spawn("unshare", ["--mount", "bash", "-ec", script], { cwd: folder });
    context.onTestFinished(() => void holder.kill());
    await once(holder.stdout, "data");
    expect(define("-x", "/mnt/link", "--target-ns", `${holder.pid}`)).toMatch(
      new RegExp(` /proc/${holder.pid}/root/mnt/in:0x\\w+ depth=%si:s32\n$`),
    );
  });

  test("a symbol version is named as perf has it", (context) => {
    const libc = "/lib/x86_64-linux-gnu/libc.so.6";
    needs(context, libc, "nm");
    const address = shell("/", `nm -D ${libc} | grep ' realpath@GLIBC_2.2.5' | cut -c1-16`).replace(/^0+/, "");
    expect(probe("/", "-x", libc, "-D", "realpath\\@GLIBC_2.2.5").stdout).toBe(
      `p:probe_libc/realpath ${fs.realpathSync(libc)}:0x${address}`,
    );
  });

  test("a marker's arguments and semaphore are defined", (context) => {
    needs(context, "gcc", "deb:systemtap-sdt-dev");
    const source = `#define _SDT_HAS_SEMAPHORES 1
      #include <sys/sdt.h>
      unsigned short app_start_semaphore __attribute__((section(".probes")));
      int main(int count, char **words) { STAP_PROBE2(app, start, count, words); }`;
    const folder = scratch({ "a.c": source });
    shell(folder, "gcc -O2 a.c");
    expect(probe(folder, "-x", "a.out", "-D", "%sdt_app:start").stdout).toMatch(
      /^p:sdt_app\/start \S+a\.out:0x\w+\(0x\w+\) arg1=%di:s32 arg2=%si:u64\n$/,
    );
  });
});

describe("looking around", () => {
  test.for([
    ["-L", "visit"],
    ["-L", "prog.c:4+3"],
    ["-V", "visit:2"],
    ["-V", "visit:2", "--filter", "!d* & *e*"],
  ])("%s %s prints what perf prints", (args, context) => {
    needs(context, "perf");
    const folder = program(context);
    const theirs = run(folder, ["perf", "probe", "-x", "plain", ...args]);
    expect(theirs.stdout).not.toBe("");
    expect(probe(folder, "-x", "plain", ...args).stdout).toBe(theirs.stdout);
  });

  test("-L and -V give JSON, and -F takes a filter", (context) => {
    const folder = program(context);
    expect(jsonLines(probe(folder, "-x", "prog", "-L", "sum:1+1", "--json").stdout)).toMatchObject([
      { type: "line", function: "sum", line: 11, number: 1, probeable: true, text: "  int both = a * 3 + b;" },
    ]);
    const [{ variables }] = jsonLines(probe(folder, "-x", "prog", "-V", "visit", "--json", "--externs").stdout);
    expect(variables).toContainEqual({ name: "item", type: "struct item*", kind: "parameter" });
    expect(variables).toContainEqual({ name: "total", type: "long int", kind: "global" });
    expect(probe(folder, "-x", "prog", "--func", "(s* | v* | t*) & !*m").stdout).toBe("visit\n");
  });

  test.for([
    [["-a"], 129, "Error: switch `a' requires a value"],
    [["-L", "f", "-l"], 129, "Error: switch `l' cannot be used with switch `L'"],
    [["-L", "f:1-x"], 129, "Semantic error"],
    [["-x", "prog", "-D", "vist"], 254, "Probe point 'vist' not found."],
    [["-x", "prog", "-D", "visit nope"], 254, "Failed to find the location of the 'nope' variable"],
    [["-x", "prog", "--max-probes", "1", "-D", "*i*"], 222, "Too many"],
    [["-x", "prog", "--no-inlines", "-D", "twice"], 254, "not found"],
  ] as const)("%j ends as perf does", ([args, status, message], context) => {
    const result = probe(program(context), ...args);
    expect(result.stderr).toContain(message);
    expect(result.status).toBe(status);
  });
});

describe("lasting events", () => {
  const group = `sonde_test_${process.pid}`;

  function withEvents(context: TestContext): string {
    needs(context, "root", "/sys/bus/event_source/devices/uprobe");
    const folder = program(context);
    context.onTestFinished(() => void probe(folder, "-d", `${group}:*`));
    return folder;
  }

  test("perf and sonde record the program's values from them", (context) => {
    needs(context, "perf");
    const folder = withEvents(context);
    const added = probe(folder, "-x", "prog", `${group}:v=visit`, "item->id item->name:string item->flags total");
    expect(added.stderr).toContain("Added new event:");
    const script = shell(folder, `perf record -q -N -o perf.data -e ${group}:v ./prog; perf script -F trace`);
    expect(script).toContain('id=-7 name="first" flags=5 total=42');
    sonde(folder, ["trace", "--json", "-o", "hits", "-e", `${group}:v`, "--if", "id < 0", "--", "./prog"]);
    expect(jsonLines(fs.readFileSync(`${folder}/hits`, "utf8"))).toMatchObject([
      { event: "v", values: { id: -7, name: "first", flags: 5, total: 42 } },
      { type: "summary", hits: 1 },
    ]);
  });

  test("they are listed by their source, or else by their offset", (context) => {
    const folder = withEvents(context);
    const offset = /:(0x\w+)/.exec(probe(folder, "-x", "prog", "-D", "sum").stdout)?.[1];
    probe(folder, "-x", "plain", "-a", `${group}:a=visit:2 depth`, "-x", "bare", "-a", `${group}:b=${offset}`);
    expect(probe(folder, "-l", `${group}:*`).stdout.match(/\(on .*/g)).toEqual([
      `(on visit:2@${folder}/prog.c in ${folder}/plain with depth)`,
      `(on ${folder}/bare:${offset})`,
    ]);
  });

  test("a file whose path has spaces gets a link for as long as its event lasts", (context) => {
    const folder = withEvents(context);
    fs.copyFileSync(`${folder}/prog`, `${folder}/voilà #1`);
    expect(probe(folder, "-x", "voilà #1", `${group}:a=sum`).status).toBe(0);
    expect(probe(folder, "-l", `${group}:a`).stdout).toContain(`(on sum@${folder}/prog.c in ${folder}/voilà #1)`);
    const links = () => fs.readdirSync("/run/sonde-probe").filter((name) => name.startsWith(group));
    expect(links()).toHaveLength(1);
    probe(folder, "-d", `${group}:a`);
    expect(links()).toEqual([]);
  });

  test("a name that is taken needs -f, and a batch that the kernel refuses leaves nothing", (context) => {
    const folder = withEvents(context);
    const add = (...args: string[]) => probe(folder, "-x", "prog", ...args);
    expect(add(`${group}:a=sum`).status).toBe(0);
    expect(add(`${group}:a=sum`)).toMatchObject({ status: 239, stderr: expect.stringContaining("already exists") });
    expect(add("-f", `${group}:a=sum`).stderr).toContain(`${group}:a_1`);
    const refused = add("-a", `${group}:b=sum`, "-a", `${group}:c=sum %nonsense`);
    expect(refused).toMatchObject({ status: 234, stderr: expect.stringContaining("invalid register name") });
    expect(probe(folder, "-d", `${group}:*`).stderr).toBe(`Removed event: ${group}:a\nRemoved event: ${group}:a_1\n`);
    expect(probe(folder, "-d", `${group}:*`).status).toBe(254);
  });
});
