/** BTF from gcc, whole and damaged. */

import fs from "node:fs";
import fc from "fast-check";
import { expect, type TestContext } from "vitest";
import { Btf } from "../../../src/binary/btf/btf.ts";
import { SondeError } from "../../../src/model/errors.ts";
import { needs } from "../../support/needs.ts";
import { SEED } from "../../support/random.ts";
import { scratch, shell } from "../../support/run.ts";

const SOURCE = `#include <stddef.h>
#include <stdio.h>
enum colour { RED = 1, BLUE = 7 };
typedef const struct inner { char tag[3]; long deep; } inner_t;
struct outer { int first; unsigned low : 3, high : 9; union { short a; struct { char b; inner_t in; }; }; enum colour colour; };
int measure(struct outer *outer, unsigned long count) { return outer->first + count; }
int main(void) { printf("%zu %zu", offsetof(struct outer, in.deep), offsetof(struct outer, colour)); }`;

export function compiled(context: TestContext): { bytes: Buffer; offsets: number[] } {
  needs(context, "gcc", "objcopy");
  const folder = scratch({ "a.c": SOURCE });
  const printed = shell(folder, "gcc -gbtf -c a.c; objcopy --dump-section .BTF=btf a.o; gcc a.c; ./a.out");
  return { bytes: fs.readFileSync(`${folder}/btf`), offsets: printed.split(" ").map(Number) };
}

export function fuzzBtf(context: TestContext, rounds: number): void {
  const { bytes } = compiled(context);
  const changes = fc.array(fc.tuple(fc.nat(bytes.length - 1), fc.nat(255)), { minLength: 1, maxLength: 8 });
  const property = fc.property(changes, (changed) => {
    const copy = Buffer.from(bytes);
    for (const [at, value] of changed) copy[at] = value;
    try {
      const btf = new Btf(copy, "fuzzed");
      btf.offsetOf("outer", "in.deep");
      btf.findOwn("function", "measure");
      for (let id = 0; id < 24; id++) btf.resolve(id);
    } catch (error) {
      expect(error).toBeInstanceOf(SondeError);
    }
  });
  fc.assert(property, { seed: SEED, numRuns: rounds });
}
