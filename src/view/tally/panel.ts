/**
 * Lines that are redrawn at the foot of a terminal. They are kept out of its scrolling region, so whatever
 * COMMAND prints meanwhile scrolls by above them, and neither overwrites the other.
 */
import type { Output } from "../output.ts";

const SAVE_CURSOR = "\x1b7";
const RESTORE_CURSOR = "\x1b8";
/** Down a line in the same column, scrolling if need be. */
const INDEX = "\x1bD";
const ERASE_BELOW = "\x1b[J";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";
const SCROLL_ALL = "\x1b[r";

export class Panel {
  private drawn = 0;

  /** @param shared whether a COMMAND prints on the same terminal, and needs room to */
  constructor(
    private readonly out: Output,
    private readonly shared: boolean,
  ) {}

  private height(): number {
    const { rows } = this.out.size;
    return Math.max(1, this.shared ? Math.floor((2 * rows) / 3) : rows - 2);
  }

  draw(heading: string, body: Iterable<string>): void {
    const height = this.height();
    const lines = [heading];
    for (const line of body) {
      if (lines.length < height) lines.push(line);
      else {
        lines[height - 1] = this.out.paint("dim", "…");
        break;
      }
    }
    if (lines.length === 1) return;
    const top = this.out.size.rows - lines.length;
    const makeRoom = `${INDEX.repeat(lines.length)}\x1b[${lines.length}A`;
    const content = `\x1b[1;${top}r\x1b[${top + 1};1H${ERASE_BELOW}${WRAP_OFF}${lines.join("\r\n")}${WRAP_ON}`;
    this.out.text(`${this.erasure()}${makeRoom}${SAVE_CURSOR}${content}${RESTORE_CURSOR}`);
    this.out.flush();
    this.drawn = lines.length;
  }

  remove(): void {
    this.out.text(this.erasure());
    this.out.flush();
    this.drawn = 0;
  }

  private erasure(): string {
    return this.drawn > 0 ? `${SAVE_CURSOR}${SCROLL_ALL}${RESTORE_CURSOR}${ERASE_BELOW}` : "";
  }
}
