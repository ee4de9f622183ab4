import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { afterEach, expect, test, vi } from "vitest";
import { Binaries } from "../../src/target/binaries.ts";
import { objectsOf } from "../../src/target/objects.ts";
import { executableOf, findProgram } from "../../src/target/program.ts";
import { lacking, needs } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";

afterEach(() => vi.unstubAllEnvs());

const SOURCES = {
  "lib.c": "int NAME(void) { return 1; }",
  "main.c": '#include <unistd.h>\nint main(void) { write(1, "!", 1); pause(); }',
};
const LINK = "-Wl,--no-as-needed";
const objects = (program: string): string[] =>
  [...objectsOf({ kind: "command", argv: [program] }, new Binaries())].map(({ path }) => path);

test.for([
  ["gcc", "--enable-new-dtags"],
  ["gcc", "--disable-new-dtags"],
  ["musl-gcc", "--enable-new-dtags"],
] as const)("libraries are those that the loader takes, for %s %s", ([compiler, tags], context) => {
  needs(context, compiler);
  const folder = scratch(SOURCES);
  shell(
    folder,
    `mkdir -p "own é/glibc-hwcaps/x86-64-v2" other
    ${compiler} -shared -o other/libdeep.so lib.c; cp other/libdeep.so "own é"; cp other/libdeep.so "own é/glibc-hwcaps/x86-64-v2"
    ${compiler} -shared -o "own é/libtop.so" lib.c ${LINK} -Lother -ldeep
    ${compiler} -o app main.c ${LINK} -L"own é" -ltop -lm -Wl,${tags},-rpath-link,other,-rpath,'$ORIGIN/own é'`,
  );
  vi.stubEnv("LD_LIBRARY_PATH", `${folder}/other`);
  const loader = new Binaries().open(`${folder}/app`).elf.interpreter;
  const listed = [...shell(folder, `${loader} --list "$PWD/app"`).matchAll(/(\/.*) \(0x/g)].map((line) =>
    fs.realpathSync(line[1]!),
  );
  const [program, ...libraries] = objects(`${folder}/app`);
  expect([program, libraries.toSorted()]).toEqual([`${folder}/app`, [...new Set(listed)].sort()]);
  expect(libraries[0]).toMatch(/libtop/);
});

test("a command is found as a shell finds it, and a script runs its interpreter", () => {
  const folder = scratch({
    viaEnv: "#!/usr/bin/env -S -u A B=1 direct -x\n",
    direct: "#! /bin/cat -n\n",
    bare: "echo\n",
    dos: "#!/bin/sh\r\n",
    plain: "",
  });
  shell(folder, "chmod +x viaEnv direct bare dos");
  vi.stubEnv("PATH", `/nonexistent:${folder}`);
  expect(["viaEnv", "direct", "bare"].map((name) => executableOf(findProgram(name)))).toEqual([
    "/bin/cat",
    "/bin/cat",
    "/bin/sh",
  ]);
  expect(() => findProgram("plain")).toThrow(expect.objectContaining({ status: 126 }));
  expect(() => findProgram("none")).toThrow(expect.objectContaining({ status: 127 }));
  expect(() => executableOf(findProgram("dos"))).toThrow(
    expect.objectContaining({ next: expect.stringMatching(/CRLF/) }),
  );
});

test.for(["replaced", "in a container"])(
  "a running process's files are the ones that it maps, though %s",
  async (how, context) => {
    needs(context, "gcc", "root", "unshare");
    const folder = scratch(SOURCES);
    shell(
      folder,
      `mkdir seen hidden; gcc -shared -DNAME=running -o seen/libx.so lib.c; gcc -shared -DNAME=newer -o hidden/libx.so lib.c
    gcc -o app main.c ${LINK} -Lseen -lx -Wl,-rpath,$PWD/seen`,
    );
    const contained = "mv seen swap; mv hidden seen; exec unshare -m sh -c 'mount --bind swap seen; exec ./app'";
    const child = spawn("sh", ["-c", how === "replaced" ? "exec ./app" : contained], { cwd: folder });
    try {
      if (!Buffer.isBuffer((await Promise.race([once(child.stdout, "data"), once(child, "exit")]))[0]))
        lacking(context, "mount namespaces");
      if (how === "replaced") shell(folder, "mv hidden/libx.so seen; rm app");
      const [program, ...libraries] = objectsOf({ kind: "process", pid: child.pid! }, new Binaries());
      const library = libraries.find(({ name }) => name === `${folder}/seen/libx.so`);
      expect([program?.name, program?.symbols.named("main").length, library?.symbols.named("running").length]).toEqual([
        `${folder}/app`,
        1,
        1,
      ]);
    } finally {
      child.kill("SIGKILL");
    }
  },
);
