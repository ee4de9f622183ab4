/** Tries scripts through the library, which is much quicker than a process for each. */
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

export const library = createRequire(import.meta.url)("../../dist/library.cjs").library;

export function startScript(folder: string, text: string, options: object = {}) {
  const script = path.join(folder, "script.ts");
  fs.writeFileSync(script, text);
  return library.startScript(script, { command: [path.join(folder, "subject")], engine: "jump", ...options });
}

/** The message that a script is refused with, if it is. Any other kind of error is thrown. */
export async function refusalOf(folder: string, text: string) {
  try {
    await (await startScript(folder, text)).close();
    return undefined;
  } catch (error) {
    if (!(error instanceof library.SondeError)) throw error;
    return `${error.message}\n${error.next}`;
  }
}
