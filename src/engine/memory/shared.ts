/** sonde's view of the memory that it shares with the probes. The traced program can write anything there. */

export class SharedMemory {
  readonly bytes: Buffer;
  readonly words: Uint32Array;
  readonly longs: BigInt64Array;

  constructor(memory: ArrayBuffer) {
    this.bytes = Buffer.from(memory);
    this.words = new Uint32Array(memory);
    this.longs = new BigInt64Array(memory);
  }

  /** A counter that a probe may be adding to, and so is read in one piece. */
  count(offset: number): number {
    const word = offset >>> 2;
    if (this.words[word] === 0 && this.words[word + 1] === 0) return 0;
    return Number(BigInt.asUintN(64, Atomics.load(this.longs, offset >>> 3)));
  }
}

export function isAlive(id: number): boolean {
  try {
    return id > 0 && process.kill(id, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
