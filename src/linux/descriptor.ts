/** Descriptors that are closed at the end of a scope, or all together. */
import fs from "node:fs";

export class Descriptor implements Disposable {
  constructor(readonly number: number) {}

  [Symbol.dispose](): void {
    fs.closeSync(this.number);
  }
}

export class Descriptors {
  private readonly open: number[] = [];

  keep(descriptor: number): number {
    this.open.push(descriptor);
    return descriptor;
  }

  /** Hands them over, the newest first. */
  take(): number[] {
    return this.open.splice(0).reverse();
  }

  /** Closes them side by side, since the last close of a probe waits for the kernel's grace periods. */
  async close(): Promise<void> {
    await Promise.all(this.take().map((descriptor) => new Promise((resolve) => fs.close(descriptor, resolve))));
  }
}
