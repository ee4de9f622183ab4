import { testConventions } from "./conventions.ts";

testConventions(
  [
    ["c", "gcc -g -O2"],
    ["cc", "clang++ -g -std=c++17 -O2"],
    ["rs", "rustc -g -C opt-level=0"],
    ["go", "go build"],
  ],
  1,
);
