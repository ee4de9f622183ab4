/** Bounds work by a file's size. Parts of a hostile file can share bytes, so that reading each takes quadratic time. */
import { DamagedError } from "./cursor.ts";

/** What even the smallest file gets. */
const LEAST = 1 << 20;

export class Allowance {
  private left: number;

  /** @param what is wrong with a file that needs more */
  constructor(
    private readonly where: string,
    private readonly what: string,
    amount: number,
  ) {
    this.left = amount + LEAST;
  }

  spend(amount: number): void {
    this.left -= amount;
    if (this.left < 0) throw new DamagedError(this.where, this.what);
  }
}
