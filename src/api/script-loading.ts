/** Runs the top level of a script, with this library as its "sonde". */

import { resolve } from "node:path";
import { Bundle } from "../handlers/script/bundle.ts";
import { Script } from "../handlers/script/script.ts";
import { hasSpareDescriptors } from "../linux/descriptor.ts";
import { NO_DESCRIPTORS, SondeError } from "../model/errors.ts";
import type { Scope } from "../model/request.ts";
import * as library from "./index.ts";
import { keepOutputBlocking } from "./standard-streams.ts";

/** To start esbuild's process. With fewer, esbuild fails on pipes that it takes for granted. */
const BUNDLER_DESCRIPTORS = 8;

export interface ScriptOptions {
  /** If given, `process.argv` becomes Node, the script and these. */
  readonly args?: readonly string[] | undefined;
  /** Where the probes are that do not say. */
  readonly scope?: Scope | undefined;
}

export async function loadScript(
  path: string,
  { args, scope }: ScriptOptions = {},
): Promise<{ script: Script; bundle: Bundle }> {
  if (!hasSpareDescriptors(BUNDLER_DESCRIPTORS)) throw new SondeError(NO_DESCRIPTORS.cause, NO_DESCRIPTORS.next);
  const bundle = await Bundle.of(path, library);
  const script = new Script(scope);
  keepOutputBlocking();
  Script.current = script;
  if (args) process.argv = [process.execPath, resolve(path), ...args];
  let stuck = (): void => {};
  try {
    await new Promise<void>((resolve, reject) => {
      stuck = () => reject(new SondeError(`the top level of ${path} awaits something that can never happen`));
      process.once("beforeExit", stuck);
      bundle.run().then(resolve, reject);
    });
  } finally {
    process.off("beforeExit", stuck);
    script.sealed = true;
  }
  if (script.handlers.length > 0) return { script, bundle };
  throw new SondeError(
    `${path} has no probes`,
    'Add one, as in: probe("malloc", (hit) => emit({ bytes: hit.vars.bytes }));',
  );
}
