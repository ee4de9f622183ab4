/** Opens a recording, ours or perf's, as a header and a sequence of records. */
import fs from "node:fs";
import { SondeError } from "../../model/errors.ts";
import type { HitBatch, SideRecord, StreamHeader, Summary } from "../../model/records.ts";
import type { Notify } from "../../model/request.ts";
import { ForeignDialect, type ForeignOptions } from "./foreign.ts";
import { type Input, openInput } from "./input.ts";
import { OwnDialect } from "./own.ts";
import { readPreamble } from "./preamble.ts";
import { type Dialect, readRecords } from "./records.ts";
import { Damage, isDamage, Window } from "./window.ts";

export type FileRecord = HitBatch | SideRecord | Summary;

export interface FileOptions extends Omit<ForeignOptions, "namer"> {
  /** Asked for only if the file is perf's. */
  readonly namer: () => Promise<ForeignOptions["namer"]>;
  readonly notify: Notify;
}

export interface RecordingFile extends Disposable {
  readonly header: StreamHeader;
  /** Whether sonde wrote it. */
  readonly own: boolean;
  /** In bytes. A pipe has no `size`. */
  readonly size: number | undefined;
  done(): number;
  records(): Generator<FileRecord>;
}

export async function openFile(path: string, options: FileOptions): Promise<RecordingFile> {
  const name = path === "-" ? "the standard input" : path;
  const opened: Disposable[] = [];
  const dispose = () => {
    for (const one of opened.splice(0)) one[Symbol.dispose]();
  };
  try {
    const inputs: Input[] = [];
    for (const part of partsOf(path)) opened.push(inputs[inputs.push(openInput(part)) - 1]!);
    const preamble = readPreamble(inputs[0]!, name);
    let dialect: Dialect;
    if (preamble.own) dialect = new OwnDialect(preamble.window, name, options.stacks !== false);
    else {
      const windows = [preamble.window, ...inputs.slice(1).map((input) => new Window(input, 0))];
      const foreign = new ForeignDialect(preamble, windows, { ...options, namer: await options.namer() });
      opened.push(foreign);
      dialect = foreign;
    }
    return {
      header: dialect.header,
      own: preamble.own,
      size: inputs.reduce((sum, { size = NaN }) => sum + size, 0) || undefined,
      done: () => dialect.done(),
      records: () => readRecords(dialect, (damage) => options.notify(`${name} is damaged: ${damage}`)),
      [Symbol.dispose]: dispose,
    };
  } catch (error) {
    dispose();
    if (!isDamage(error)) throw error;
    const cause = error instanceof Damage ? error.message : "its description of its events is not valid";
    throw new SondeError(`${name} cannot be read: ${cause}`, "Copy it again in full, or record again.");
  }
}

/** perf's `--kcore` and `--threads` write a folder with `data` in it, and the latter `data.N` for each thread. */
function partsOf(path: string): string[] {
  let names: string[];
  try {
    if (path === "-") return [path];
    names = fs.readdirSync(path);
  } catch {
    return [path];
  }
  if (!names.includes("data")) {
    throw new SondeError(
      `${path} is a folder without a recording`,
      "Give -i a file, or a folder that `perf record --kcore` wrote.",
    );
  }
  return ["data", ...names.filter((name) => /^data\.\d+$/.test(name))].map((name) => `${path}/${name}`);
}
