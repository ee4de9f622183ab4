import { type Build, testConventions } from "./conventions.ts";

const builds = (extension: Build[0], compilers: string[], options: string[]): Build[] =>
  compilers.flatMap((compiler) => options.map((option): Build => [extension, `${compiler} ${option}`]));

testConventions(
  [
    ...builds("c", ["gcc -g", "clang -g"], ["-O0", "-O2"]),
    ...builds("cc", ["g++ -g -std=c++17", "clang++ -g -std=c++17"], ["-O0", "-O2"]),
    ...builds("rs", ["rustc -g"], ["-C opt-level=0", "-C opt-level=2"]),
    ...builds("go", ["go build"], ["", "-gcflags='-N -l'"]),
  ],
  6,
);
