/** Descriptors that are closed at the end of a scope, or all together. */
import fs from "node:fs";

export class Descriptor implements Disposable {
  constructor(readonly number: number) {}

  [Symbol.dispose](): void {
    fs.closeSync(this.number);
  }
}

/** The last close of a probe waits for the kernel's grace periods, so this one leaves the event loop free. */
export function closeInBackground(descriptor: number): Promise<void> {
  return new Promise((resolve) => fs.close(descriptor, () => resolve()));
}

/** Whether so many more can be open at once. */
export function hasSpareDescriptors(count: number): boolean {
  const opened: number[] = [];
  try {
    while (opened.length < count) opened.push(fs.openSync("/", "r"));
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== "EMFILE";
  } finally {
    for (const descriptor of opened) fs.closeSync(descriptor);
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

  closeOne(descriptor: number): void {
    const at = this.open.indexOf(descriptor);
    if (at >= 0) fs.closeSync(this.open.splice(at, 1)[0]!);
  }

  /** Closes them side by side. */
  async close(): Promise<void> {
    await Promise.all(this.take().map(closeInBackground));
  }
}
