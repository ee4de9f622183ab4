/** A progress bar on standard error, if that is a terminal and the work lasts long enough to need one. */
import { bar } from "./layout.ts";
import { clearStatus, showStatus, standardError } from "./output.ts";

const FIRST_AFTER_MILLISECONDS = 150;
const REDRAW_MILLISECONDS = 80;
const WIDTH = 30;

export class Progress implements Disposable {
  private due = Date.now() + FIRST_AFTER_MILLISECONDS;

  constructor(private readonly label: string) {}

  /** Cheap enough to call for every batch. */
  readonly update = (done: number, total: number): void => {
    if (Date.now() < this.due || !standardError().terminal) return;
    this.due = Date.now() + REDRAW_MILLISECONDS;
    const share = Math.min(1, done / Math.max(1, total));
    showStatus(`${this.label} ▕${bar(share, WIDTH).padEnd(WIDTH)}▏ ${Math.floor(100 * share)}%`);
  };

  [Symbol.dispose](): void {
    clearStatus();
  }
}
