/** Downloads debug files from the servers in DEBUGINFOD_URLS, into the cache that gdb and elfutils share. */
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { ElfFile } from "../../binary/elf/file.ts";
import { altIdOf } from "../../binary/elf/notes.ts";
import { HeldSignals } from "../../linux/signals.ts";
import { SondeError } from "../../model/errors.ts";
import type { Notify } from "../../model/request.ts";
import { cacheFolder, makeFolder, partialName } from "../cache.ts";
import { fileBytes, statFile } from "../files.ts";
import { download, type Outcome } from "./download.ts";

/** For this long, as with elfutils, an empty file in the cache says that no server has the id. */
const MISS_MILLISECONDS = 600_000;
const SIZE_LIMIT = 2 ** 32;
const PATIENCE_SECONDS = 90;

function entryOf(id: string): string | undefined {
  const folder = process.env.DEBUGINFOD_CACHE_PATH || cacheFolder("debuginfod_client");
  return folder && path.join(folder, id, "debuginfo");
}

/** A file that was downloaded before, by sonde or another tool. */
export function downloadedPath(id: string): string | undefined {
  const file = entryOf(id);
  return file && statFile(file)?.size ? file : undefined;
}

/** Where to put a download: in the cache or, if that cannot be written, in a folder that goes when sonde does. */
function destination(id: string): string {
  try {
    const file = entryOf(id) ?? "";
    makeFolder(file && path.dirname(file));
    fs.accessSync(path.dirname(file), fs.constants.W_OK);
    return file;
  } catch {
    const folder = fs.mkdtempSync(path.join(os.tmpdir(), "sonde-"));
    process.once("exit", () => fs.rmSync(folder, { recursive: true, force: true }));
    return path.join(folder, "debuginfo");
  }
}

/** Appending nothing leaves alone a file that another run has put there since. */
function noteMiss(file: string): void {
  try {
    fs.appendFileSync(file, "");
    fs.utimesSync(file, new Date(), new Date());
  } catch {
    // On a full disk, the next run asks again.
  }
}

/** Asks one server. The file appears only when it is whole and of the right build. */
function fetchInto(file: string, server: string, id: string, progress: Notify): Outcome {
  using signals = new HeldSignals(["SIGINT", "SIGTERM", "SIGHUP"]);
  if (signals.came) return { kind: "interrupted" };
  const partial = partialName(file);
  try {
    fs.writeFileSync(partial, "", { flag: "wx", mode: 0o600 });
    const outcome = download({
      url: `${server.replace(/\/+$/, "")}/buildid/${id}/debuginfo`,
      file: partial,
      sizeLimit: Number(process.env.DEBUGINFOD_MAXSIZE) || SIZE_LIMIT,
      patienceMilliseconds: (Number(process.env.DEBUGINFOD_TIMEOUT) || PATIENCE_SECONDS) * 1000,
      progress,
      interrupted: () => signals.came,
    });
    if (outcome.kind !== "done") return outcome;
    const elf = new ElfFile(fileBytes(partial), "the server's file");
    if (elf.buildId !== id && altIdOf(elf) !== id)
      throw new SondeError(`${elf.name} is not used: its build id does not match`);
    fs.renameSync(partial, file);
    return outcome;
  } catch (error) {
    if (!(error instanceof SondeError || (error as NodeJS.ErrnoException).syscall)) throw error;
    return { kind: "failed", reason: (error as Error).message };
  } finally {
    fs.rmSync(partial, { force: true });
  }
}

/** A server that failed is not asked again in this run, and none is after a signal. */
const failed = new Set<string>();

/** Asks each server in turn, and gives the file's path. */
export function downloaded(id: string, name: string, notify: Notify | undefined): string | undefined {
  const all = (process.env.DEBUGINFOD_URLS ?? "").split(/\s+/).filter((url) => /^https?:\/\//.test(url));
  const servers = all.filter((url) => !failed.has(url));
  if (servers.length === 0 || id.length > 128) return undefined;
  const file = destination(id);
  const known = statFile(file);
  if (known?.size === 0 && Date.now() - known.mtimeMs < MISS_MILLISECONDS) return undefined;
  const label = `downloading the debug information of ${name}`;
  const tell = (text: string): void => notify?.(`${label}: ${text}`);
  for (const server of servers) {
    notify?.(`${label} from ${server.replace(/\/\/[^/]*@/, "//")}`);
    const outcome = fetchInto(file, server, id, tell);
    if (outcome.kind === "done") return file;
    if (outcome.kind === "interrupted") {
      for (const url of all) failed.add(url);
      throw new SondeError(`${label} was interrupted`);
    }
    tell(outcome.kind === "failed" ? outcome.reason : "the server does not have it");
    if (outcome.kind === "failed") failed.add(server);
  }
  if (!all.some((server) => failed.has(server))) noteMiss(file);
  return undefined;
}
