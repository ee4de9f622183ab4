/**
 * What a descriptor's terminal is like, and how to colour text for it. `process.stdout` is never touched:
 * Node would reopen the descriptor, or change flags that COMMAND shares.
 */
import fs from "node:fs";
import type Tty from "node:tty";

export interface TerminalSize {
  readonly columns: number;
  readonly rows: number;
}

export const USUAL_SIZE: TerminalSize = { columns: 80, rows: 24 };

/** Whether it is a terminal that understands escape sequences. */
export function isTerminal(descriptor: number): boolean {
  if (process.env.TERM === "dumb" || !fs.fstatSync(descriptor).isCharacterDevice()) return false;
  return (require("node:tty") as typeof Tty).isatty(descriptor);
}

type Gauge = Tty.WriteStream & { _refreshSize(): void };
const gauges = new Map<number, Gauge | undefined>();

function openGauge(descriptor: number): Gauge | undefined {
  try {
    const own = fs.openSync(`/proc/self/fd/${descriptor}`, fs.constants.O_WRONLY | fs.constants.O_NOCTTY);
    return new (require("node:tty") as typeof Tty).WriteStream(own).unref() as Gauge;
  } catch {
    // After `su`, the terminal belongs to another user.
    return undefined;
  }
}

export function terminalSize(descriptor: number): TerminalSize {
  if (!gauges.has(descriptor)) gauges.set(descriptor, openGauge(descriptor));
  const gauge = gauges.get(descriptor);
  gauge?._refreshSize();
  return gauge?.columns && gauge.rows ? { columns: gauge.columns, rows: gauge.rows } : USUAL_SIZE;
}

const STYLES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, blue: 34, magenta: 35, cyan: 36 } as const;

export type Style = keyof typeof STYLES;
export type Paint = (style: Style, text: string) => string;

export const plain: Paint = (_, text) => text;
const coloured: Paint = (style, text) => (text === "" ? text : `\x1b[${STYLES[style]}m${text}\x1b[0m`);

export function paintFor(terminal: boolean): Paint {
  return terminal && !process.env.NO_COLOR ? coloured : plain;
}

/** How often a terminal is redrawn. */
export const REDRAW_SECONDS = 0.25;
