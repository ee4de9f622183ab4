/** Downloads a file in the middle of synchronous work, with progress. */

export interface Download {
  readonly url: string;
  /** An empty file to write to. */
  readonly file: string;
  readonly sizeLimit: number;
  /** How long the server may send nothing. */
  readonly patienceMilliseconds: number;
  progress(text: string): void;
  interrupted(): boolean;
}

export type Outcome =
  { readonly kind: "done" | "missing" | "interrupted" } | { readonly kind: "failed"; readonly reason: string };

const POLL_MILLISECONDS = 20;
const PROGRESS_MILLISECONDS = 1000;

/** Runs on a thread of its own. It is text because a bundle has no file to start a thread from. */
const DOWNLOADER = `
const { workerData: { url, file, sizeLimit, port, sizes } } = require("node:worker_threads");
const fs = require("node:fs");
(async () => {
  const plain = Object.assign(new URL(url), { username: "", password: "" });
  const { username, password } = new URL(url);
  const secret = Buffer.from(decodeURIComponent(username + ":" + password)).toString("base64");
  const response = await fetch(plain, { headers: username ? { authorization: "Basic " + secret } : {} });
  if (response.status === 404) return { kind: "missing" };
  if (!response.ok) throw new Error("the server answered " + response.status);
  sizes[1] = Number(response.headers.get("x-debuginfod-size") ?? response.headers.get("content-length"));
  const descriptor = fs.openSync(file, "r+");
  for await (const chunk of response.body) {
    if (Math.max((sizes[0] += chunk.length), sizes[1] || 0) > sizeLimit) throw new Error("the file is too large");
    fs.writeFileSync(descriptor, chunk);
  }
  return { kind: "done" };
})()
  .catch((error) => ({ kind: "failed", reason: String(error.cause?.message || error.cause?.code || error.message) }))
  .then((outcome) => port.postMessage(outcome));`;

function megabytes(bytes: number): string {
  return (bytes / 2 ** 20).toFixed(1);
}

export function download({ url, file, sizeLimit, patienceMilliseconds, progress, interrupted }: Download): Outcome {
  const threads: typeof import("node:worker_threads") = require("node:worker_threads");
  const { port1: outcomes, port2: port } = new threads.MessageChannel();
  /** The bytes that have come, and how many there are if the server says so. */
  const sizes = new Float64Array(new SharedArrayBuffer(16));
  const never = new Int32Array(new SharedArrayBuffer(4));
  const workerData = { url, file, sizeLimit, port, sizes };
  const worker = new threads.Worker(DOWNLOADER, { eval: true, workerData, transferList: [port], execArgv: [] });
  try {
    for (let seen = 0, heard = performance.now(), shown = heard; ; ) {
      Atomics.wait(never, 0, 0, POLL_MILLISECONDS);
      if (interrupted()) return { kind: "interrupted" };
      const outcome = threads.receiveMessageOnPort(outcomes);
      if (outcome) return outcome.message;
      const [now, size, total] = [performance.now(), sizes[0]!, sizes[1]];
      if (size > seen) [seen, heard] = [size, now];
      if (now - heard > patienceMilliseconds) return { kind: "failed", reason: "the server does not answer" };
      if (now - shown < PROGRESS_MILLISECONDS) continue;
      shown = now;
      progress(`${megabytes(size)}${total ? ` of ${megabytes(total)}` : ""} MB`);
    }
  } finally {
    outcomes.close();
    void worker.terminate();
  }
}
