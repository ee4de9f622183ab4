/** The programs on which sonde is compared with gdb. */
import path from "node:path";
import type { Need } from "../support/needs.ts";
import { scratch, shell } from "../support/run.ts";
import { RUSTC } from "../support/rustc.ts";
import type { Subject } from "./measure.ts";

const PYTHON = "/usr/bin/python3.11";
const SCRIPT = "print(sorted({str(n): [n / 3, b'%d' % n] for n in range(9)}.items(), key=repr), 7 ** 99)";

function built(language: Subject["language"], source: string, build: string): Subject {
  const folder = scratch();
  shell(folder, build, { SRC: path.join(import.meta.dirname, "programs", source) });
  const object = path.join(folder, "prog");
  return { folder, language, object, argv: [object] };
}

export const SUBJECTS: Readonly<Record<string, { needs: Need[]; make: () => Subject }>> = {
  "python3.11": {
    needs: [PYTHON, "deb:python3.11-dbg"],
    make: () => ({
      folder: scratch({ "script.py": SCRIPT }),
      language: "c",
      object: PYTHON,
      argv: [PYTHON, "-S", "-B", "script.py"],
      environment: { PYTHONHASHSEED: "0" },
    }),
  },
  libc: {
    needs: ["gcc", "deb:libc6-dbg"],
    make: () => {
      const subject = built("c", "libc.c", 'gcc -O1 -fno-builtin -o prog "$SRC"');
      return { ...subject, object: shell(subject.folder, "realpath $(gcc -print-file-name=libc.so.6)").trim() };
    },
  },
  "C++": { needs: ["g++"], make: () => built("c++", "library.cc", 'g++ -std=c++17 -O2 -g -o prog "$SRC"') },
  Rust: {
    needs: ["rustc"],
    make: () => ({
      ...built("rust", "library.rs", `${RUSTC} -g -C opt-level=2 -o prog "$SRC"`),
      // The standard library comes with line tables only, but its generic code is compiled into the program's units.
      units: /library\.rs/,
    }),
  },
  Go: {
    needs: ["go"],
    make: () => ({
      ...built("go", "library.go", 'CGO_ENABLED=0 go build -o prog "$SRC"'),
      // The runtime's own statements depend on scheduling.
      units: /^(main|regexp|sort|strconv|strings|bytes|bufio|math\/big|encoding\/|text\/|unicode)/,
      environment: { GOGC: "off", GOMAXPROCS: "1", GODEBUG: "asyncpreemptoff=1" },
    }),
  },
};
