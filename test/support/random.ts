/** Seeded choices. SONDE_SEED picks another sequence. */

export const SEED = Number(process.env.SONDE_SEED ?? 1);

export class Random {
  private state: bigint;

  constructor(seed = SEED) {
    this.state = BigInt(seed);
  }

  /** The upper halves of a 64-bit linear congruential generator, whose lower bits repeat soon. */
  bits(count: number): bigint {
    let value = 0n;
    for (let have = 0; have < count; have += 32) {
      this.state = BigInt.asUintN(64, this.state * 6364136223846793005n + 1442695040888963407n);
      value = (value << 32n) | (this.state >> 32n);
    }
    return BigInt.asUintN(count, value);
  }

  below(limit: number): number {
    return Math.floor((Number(this.bits(32)) / 2 ** 32) * limit);
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.below(choices.length)]!;
  }
}
