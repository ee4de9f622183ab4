/** The cases on the kernel engine under older kernels, whose verifiers and uprobes differ from the host's. */
import fs from "node:fs";
import path from "node:path";
import type { GuestSuite } from "../guest/guest.ts";
import { shell } from "../support/run.ts";
import { allCases, buildWith, COMPILERS } from "./case.ts";
import { check, needsOf } from "./runner.ts";

/** The runs that are in the quick suite. The last has a loop inside another. */
const CORE = ["values/c-strings.c #0", "returns/cxx-exception.cc #0", "returns/every-way-out.c #2"];

/** Those that no kernel has a part in, and one for AVX, which the guest's processor lacks. */
const LEFT_OUT = /^(errors|debuginfo)\/|vector-first-instruction/;

export default (({ both, long }) => {
  for (const one of allCases().filter(({ name }) => !LEFT_OUT.test(name))) {
    const [name, build] = [path.basename(one.file), buildWith(one, COMPILERS[0])];
    const runs = one.runs.filter(
      (run) => !run.error && run.engines.includes("kernel") && run.compilers.includes(COMPILERS[0]),
    );
    for (const [index, run] of runs.entries()) {
      (CORE.includes(`${one.name} #${index}`) ? both : long)(
        `${one.name} #${index}: ${run.args}`,
        async ({ folder, run: inGuest }) => {
          fs.copyFileSync(one.file, path.join(folder, name));
          shell(folder, build, { SRC: name });
          await check(folder, run, "kernel", { sonde: "sonde", execute: (line) => inGuest(`exec ${line}`) });
        },
        needsOf(one, build),
      );
    }
  }
}) satisfies GuestSuite;
