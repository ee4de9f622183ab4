import { afterEach, expect, test, vi } from "vitest";
import { LOADER, open, SHOP } from "../../binary/inputs.ts";
import { needs } from "../../support/needs.ts";
import { SONDE, scratch, shell } from "../../support/run.ts";

afterEach(() => vi.unstubAllEnvs());

const SOURCE = { "a.c": "int main(int count, char **words) { return count; }" };
const split = (name: string, flags: string): string =>
  `gcc -g ${flags} -o ${name} a.c; objcopy --only-keep-debug ${name} ${name}.dbg; objcopy -S --add-gnu-debuglink=${name}.dbg ${name};`;

function look(folder: string, file: string, ...debugDirs: string[]) {
  const told: string[] = [];
  const binary = open(folder, file, {
    debugDirs: debugDirs.map((name) => `${folder}/${name}`),
    notify: (text) => told.push(text),
  });
  return { found: binary.dwarf?.functionsNamed("main").length, told: told.join("\n"), binary };
}

test.for([
  ["sha1", /build id does not match/],
  ["none", /checksum does not match/],
] as const)("a debug link is followed, and another build is refused, with build id %s", ([style, refusal], context) => {
  needs(context, "gcc");
  const folder = scratch(SOURCE);
  shell(
    folder,
    `${split("a", `-Wl,--build-id=${style}`)} ${split("b", `-O2 -Wl,--build-id=${style}`)} mkdir links; ln -s ../a links`,
  );
  expect(look(folder, "links/a")).toMatchObject({ found: 1, told: "" });
  shell(folder, "mkdir store; mv a.dbg store; mv b.dbg a.dbg");
  const { found, told, binary } = look(folder, "a");
  expect([found, told, binary.debugAdvice()]).toEqual([
    undefined,
    expect.stringMatching(refusal),
    expect.stringMatching(/a\.dbg is not used.*--debug-dir/),
  ]);
  expect(look(folder, "a", "store").found).toBe(1);
});

test("a missing dwz file is an error, and a missing .dwo file is reported", (context) => {
  needs(context, "g++", "dwz");
  const folder = scratch(SHOP);
  shell(
    folder,
    "g++ -g -o a *.cc; cp a twin; dwz -m common a twin; g++ -g -gsplit-dwarf -o b *.cc; mkdir store; mv common *.dwo store",
  );
  expect(() => look(folder, "a")).toThrow(/is in common, which is missing/);
  expect(look(folder, "b")).toMatchObject({ found: 0, told: expect.stringMatching(/\.dwo, which is missing/) });
  expect(["a", "b"].map((file) => look(folder, file, "store").found)).toEqual([1, 1]);
});

test("the package that holds a system file's debug information is named", (context) => {
  needs(context, "deb:libc6-dbg");
  expect(open("/", LOADER).debugAdvice()).toMatch(/apt install libc6-dbg/);
});

test("expanded sections are cached, and a cache that is cut short or cannot be written does no harm", (context) => {
  needs(context, "deb:libc6-dbg");
  const folder = scratch({ file: "" });
  const count = (): number | undefined => open("/", LOADER).dwarf?.functionsNamed("dl_main").length;
  const sizes = (): string => shell(folder, "stat -c '%s %n' sonde/sections/*");
  vi.stubEnv("XDG_CACHE_HOME", folder);
  expect(count()).toBe(1);
  const whole = sizes();
  shell(folder, "truncate -s 100 sonde/sections/*");
  expect([count(), sizes(), count()]).toEqual([1, whole, 1]);
  vi.stubEnv("XDG_CACHE_HOME", `${folder}/file`);
  expect(count()).toBe(1);
});

test("runs that fill the cache at once, while it is being deleted, all get the same answer", (context) => {
  needs(context, "deb:libc6-dbg");
  const folder = scratch();
  const script = `(while test ! -e ended; do rm -rf sonde 2> /dev/null || true; sleep 0.02; done) &
    for run in 1 2 3; do "$NODE" "$SONDE" probe -x ${LOADER} -D 'dl_main phnum' > out$run 2>&1 & runs="$runs $!"; done
    wait $runs || true; touch ended; wait; cat out?`;
  const lines = shell(folder, script, { NODE: process.execPath, SONDE, XDG_CACHE_HOME: folder }).trim().split("\n");
  expect(lines).toEqual(Array(3).fill(expect.stringMatching(/^p:\S+\/dl_main \S+ phnum=%si:x32$/)));
});
