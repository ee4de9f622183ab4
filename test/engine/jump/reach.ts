/** Hooks for every function of a file, and the share of them that the jump engine can take. */
import { flowOf } from "../../../src/arch/x86/flow.ts";
import { jumpEngine } from "../../../src/engine/jump/index.ts";
import { openBinary } from "../../../src/target/binaries.ts";
import { programOf } from "./harness.ts";

export function reachIn(file: string) {
  const binary = openBinary(file);
  const flow = flowOf(binary);
  const symbols = binary.symbols
    .all()
    .filter(({ kind, size, name }) => kind === "function" && size > 0 && !/\.cold|^Builtins_/.test(name));
  const entries = [...new Set(symbols.map(({ address }) => address))];
  const functions = entries.map((entry) => [entry, ...flow.partsOf(entry).flatMap(({ returns }) => returns)]);
  const share = (groups: number[][]) => {
    const addresses = [...new Set(groups.flat())];
    const refused = new Set(
      [...jumpEngine.unplaceable(programOf(file, addresses)).keys()].map((index) => addresses[index]),
    );
    const left = groups.filter((group) => group.some((address) => refused.has(address)));
    return { share: 1 - left.length / groups.length, refused: [...refused] };
  };
  return { functions, entries: share(entries.map((entry) => [entry])), exits: share(functions) };
}
