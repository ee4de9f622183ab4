/** Recordings in the library: a file as a record stream, and a record stream to a file. */
import { SondeError } from "../model/errors.ts";
import type { RecordStream, StreamRecord, Summary } from "../model/records.ts";
import type { Notify } from "../model/request.ts";
import { openFile, type RecordingFile } from "../recording/read/file.ts";
import { type Choice, Selection } from "../recording/select/selection.ts";
import { parseCondition } from "../syntax/condition.ts";
import { Progress } from "../view/progress.ts";

export interface RecordingOptions extends Omit<Choice, "condition"> {
  /** As `--if` takes it. */
  readonly if?: string | undefined;
  /** True requires stacks, false leaves them out, and by default hits have them if they were recorded. */
  readonly stacks?: boolean;
  /** In perf's files, false saves looking up the functions of probes and pokes in this machine's files. */
  readonly places?: boolean;
  /** Show a progress bar on standard error, if that is a terminal and reading takes long. */
  readonly progress?: boolean;
  readonly debugDirs?: readonly string[];
  readonly notify?: Notify;
}

/** It can be read once. */
export interface Recording extends RecordStream, Disposable {
  close(): void;
}

/** How long reading may keep timers and signal handlers waiting. */
const TURN_MILLISECONDS = 50;

/** Opens a perf.data of sonde's or perf's: a file, a folder that perf wrote, or `-` for the standard input. */
export async function openRecording(path: string, options: RecordingOptions = {}): Promise<Recording> {
  const { stacks, places = true, notify = () => {} } = options;
  const condition = options.if === undefined ? undefined : parseCondition(options.if);
  const namer = async () =>
    stacks === false && !places ? undefined : new (await import("./naming.ts")).AddressNamer(path, options);
  const file = await openFile(path, { stacks, places, notify, namer });
  try {
    if (stacks && !file.header.stacks) throw new SondeError("no stacks were recorded", "Record again with --stack.");
    const selection = new Selection(file.header.formats, { ...options, condition });
    return {
      header: { ...file.header, formats: selection.formats },
      [Symbol.asyncIterator]: () => selected(file, selection, options.progress === true),
      [Symbol.dispose]: () => file[Symbol.dispose](),
      close: () => file[Symbol.dispose](),
    };
  } catch (error) {
    file[Symbol.dispose]();
    throw error;
  }
}

async function* selected(
  file: RecordingFile,
  selection: Selection,
  showProgress: boolean,
): AsyncGenerator<StreamRecord> {
  const { size } = file;
  let summary: Summary | undefined;
  {
    using progress = new Progress("reading");
    let turn = Date.now();
    for (const record of file.records()) {
      if (record.type === "summary") summary = selection.summary(record);
      else if (selection.ended) continue;
      else if (record.type !== "hits") yield record;
      else {
        const batch = selection.apply(record);
        if (batch.length > 0) yield batch;
      }
      if (showProgress && size !== undefined) progress.update(file.done(), size);
      if (Date.now() - turn < TURN_MILLISECONDS && size !== undefined) continue;
      await new Promise(setImmediate);
      turn = Date.now();
    }
  }
  yield summary!;
}

/**
 * Writes a stream as perf.data, and gives its summary. The file is made before the stream is first
 * read, so a COMMAND does not run if that fails. `-` is the standard output.
 */
export async function writeRecording(stream: RecordStream, path: string): Promise<Summary> {
  const { writeWithContext } = await import("./record.ts");
  return writeWithContext(stream, path);
}
