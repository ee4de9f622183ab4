/** Everything that sonde knows about one program, library, kernel or module. Each part is parsed on first use. */
import type { Address } from "../model/address.ts";
import type { Dwarf } from "./dwarf/types.ts";
import type { DynamicInfo, Elf, Machine, Marker, Symbols } from "./elf/types.ts";
import type { CallFrames } from "./frames/types.ts";

/** Every address is as linked. */
export interface Binary {
  /** As the user or the target names the file, and where sonde opened it. */
  readonly name: string;
  readonly path: string;
  readonly machine: Machine;
  /** In hex. */
  readonly buildId: string | undefined;
  /** Whether Go's linker made it. */
  readonly go: boolean;
  /** The file that runs: its sections, segments and bytes. */
  readonly elf: Elf;
  /** Those of .symtab, .dynsym, the debug file and MiniDebugInfo together. */
  readonly symbols: Symbols;
  readonly dynamic: DynamicInfo;
  readonly markers: readonly Marker[];
  readonly frames: CallFrames;
  /** From the file itself or its debug file. */
  readonly dwarf: Dwarf | undefined;
  /** What to do about missing debug information, as a `SondeError`'s next step: it names the package. */
  debugAdvice(): string;
  /** Up to `size` bytes from an address, or nothing if the file holds none there. */
  bytesAt(address: Address, size: number): Buffer | undefined;
}
