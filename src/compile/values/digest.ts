/** A 128-bit digest, which stands for a key that is too long to keep or compare at the probe. */
import type { Expr } from "../../model/expression.ts";
import type { Code, Variable } from "../ir/code.ts";
import { add, at, below, GOLDEN, mul, shr, type Word, xor } from "../ir/words.ts";
import { LINK_RANGE } from "./pointers.ts";

/** The second is the fraction of the square root of 3. */
const FACTORS = [GOLDEN, 0xbb67ae8584caa73bn];

export class Digest {
  readonly words: readonly [Variable, Variable];

  /** @param lanes with 1, only the first word is worked out */
  constructor(
    private readonly code: Code,
    private readonly lanes: 1 | 2 = 2,
  ) {
    this.words = [code.mutable(1), code.mutable(2)];
  }

  /** Each step is one-to-one in the state and in the word. A product moves bits only up, so a shift follows. */
  add(value: Word): void {
    const { code } = this;
    const next = code.let(value);
    this.words.slice(0, this.lanes).forEach((state, lane) => {
      const first = code.let(mul(xor(state, next), FACTORS[lane]!));
      const second = code.let(mul(xor(first, shr(first, 32)), FACTORS[1 - lane]!));
      code.set(state, xor(second, shr(second, 29)));
    });
  }

  /** Adds whole words of the shared memory. */
  addBytes(start: Expr, size: Word): void {
    this.code.count(size, 8, (offset) => this.add(at(add(start, below(offset, LINK_RANGE)))));
  }
}
