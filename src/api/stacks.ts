/** Connects a live run's stacks to this machine's files. It is loaded only when stacks are wanted. */
import { stampsIn } from "../compile/actions/loads.ts";
import type { Compiled } from "../compile/compile.ts";
import type { SlotRegion } from "../compile/memory/layout.ts";
import type { SharedMemory } from "../engine/memory/shared.ts";
import { StackReader } from "../engine/memory/stacks.ts";
import type { DebugOptions } from "../target/binaries.ts";
import { AddressNamer } from "./naming.ts";

export function stackReaderFor({ regions }: Compiled, options: DebugOptions): (memory: SharedMemory) => StackReader {
  const { stacks } = new AddressNamer(undefined, options);
  return (memory) =>
    new StackReader(
      memory,
      regions.get("rules") as SlotRegion,
      regions.get("stacks") as SlotRegion,
      stampsIn(regions),
      stacks,
    );
}
