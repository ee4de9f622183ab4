/** Messages for the user that are not results. They go to standard error. */
import fs from "node:fs";

export function notify(message: string): void {
  // Names from traced files can hold control characters, which a terminal would obey.
  const text = message.replace(/[^\P{Cc}\n\t]/gu, (found) => `\\x${found.charCodeAt(0).toString(16).padStart(2, "0")}`);
  try {
    fs.writeSync(2, `sonde: ${text}\n`);
  } catch {
    // With standard error closed there is nobody to tell.
  }
}
