/** Holds open the mapped files that their names do not lead to: deleted, replaced, or in a container. */
import fs from "node:fs";
import { Descriptors } from "../../linux/descriptor.ts";
import { mappedFile } from "../../linux/proc.ts";
import type { Mapping } from "../../model/records.ts";
import { identityOf, statFile } from "../../target/files.ts";

/** Frames in any more files than this have no names. */
const FILE_LIMIT = 512;
const O_PATH = 0o10000000;

export class MappedFiles implements Disposable {
  private readonly descriptors = new Descriptors();
  private readonly paths = new Map<string, string>();

  /** @param tid a living thread of the process. Stacks are named later, when it may have ended. */
  withPath(mapping: Mapping, tid = mapping.pid): Mapping {
    const link = mappedFile(tid, mapping);
    const [truth, named] = [statFile(link), statFile(mapping.name)].map((stats) => stats && identityOf(stats));
    if (truth === undefined || truth === named) return mapping;
    if (!this.paths.has(truth) && this.paths.size < FILE_LIMIT) {
      try {
        this.paths.set(truth, `/proc/self/fd/${this.descriptors.keep(fs.openSync(link, O_PATH))}`);
      } catch {
        // It has just been unmapped.
      }
    }
    const path = this.paths.get(truth);
    return path ? { ...mapping, path } : mapping;
  }

  [Symbol.dispose](): void {
    for (const descriptor of this.descriptors.take()) fs.closeSync(descriptor);
  }
}
