/** Recordings to export, and Debian's Chromium to look at the results with. */
import path from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium, type Page } from "playwright-core";
import { afterAll, expect, onTestFinished, type TestContext } from "vitest";
import { writeRecording } from "../../../src/api/recording.ts";
import type { RecordStream } from "../../../src/model/records.ts";
import { needs } from "../../support/needs.ts";
import { scratch, sonde } from "../../support/run.ts";
import { batchOf, functions, HOSTILE, point, script, streamOf, TEXT, WORKER } from "../streams.ts";

export const TEMPLATE = `std::map<K&,"V">::at</script>`;

/** In the main thread: two calls in a third, one of them unwound. In the worker: a call, and a hit. */
export function smallStream(): RecordStream {
  const names = ["main", "parse", "Template", "fail"];
  const formats = [...functions(names.with(2, TEMPLATE)), point("note", { text: TEXT })];
  const hits = script(
    names,
    "main@90 parse@80 Template@70 /Template@70 /parse@80 parse@980' fail@80 /parse@980' /main@90",
  );
  hits.push({ format: 8, time: 90, values: [HOSTILE], thread: WORKER });
  const header = {
    command: ["./prog", HOSTILE],
    probes: ["main", TEMPLATE],
    host: "box",
    wallClock: Date.UTC(2024, 0, 2),
  };
  const slower = hits.map((hit) => ({ ...hit, time: hit.time * 1000, duration: hit.duration && hit.duration * 1000 }));
  return streamOf(formats, [batchOf(formats, slower)], header, { lost: 2 });
}

/** Records the stream, and gives the path of its export. */
export async function exported(stream: RecordStream, name: string, ...options: string[]): Promise<string> {
  const folder = scratch();
  await writeRecording(stream, path.join(folder, "sonde.data"));
  const { status, stderr } = sonde(folder, ["export", "-o", name, ...options]);
  expect(status, stderr).toBe(0);
  return path.join(folder, name);
}

const CHROMIUM = "/usr/bin/chromium";
let browser: Promise<Browser> | undefined;
afterAll(async () => (await browser)?.close());

/** The test fails if the page logs an error, opens a dialog or asks for anything but files. */
export async function visit(context: TestContext, file: string): Promise<Page> {
  needs(context, CHROMIUM);
  browser ??= chromium.launch({ executablePath: CHROMIUM });
  const page = await (await browser).newPage({ viewport: { width: 1280, height: 900 }, offline: true });
  const faults: string[] = [];
  page.setDefaultTimeout(90_000);
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("dialog", (dialog) => faults.push(dialog.message()));
  page.on("request", (request) => request.url().startsWith("file:") || faults.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(pathToFileURL(file).href);
  return page;
}
