/** What the file of an x86-64 kernel or module says of the instructions that the kernel rewrites or traps on. */
import { flowOf } from "../../arch/x86/flow.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";

/** Each entry starts with the distance from itself to its instruction. A module has a section, vmlinux two symbols. */
const TABLES = [
  { section: "__jump_table", bounds: "__jump_table", size: 16, what: "a static branch" },
  { section: ".static_call_sites", bounds: "static_call_sites", size: 8, what: "a static call" },
] as const;

const UD2 = Buffer.from([0x0f, 0x0b]);
const ENTRY_BYTES = 16;

function tableOf(binary: Binary, { section, bounds }: (typeof TABLES)[number]): [Address, Buffer | undefined] {
  const own = binary.elf.section(section);
  if (own) return [own.address, binary.elf.data(own)];
  const [start = 0, stop = 0] = ["start", "stop"].map((end) => binary.symbols.named(`__${end}_${bounds}`)[0]?.address);
  return [start, stop > start ? binary.bytesAt(start, stop - start) : undefined];
}

/** Gives a test of why the kernel takes no probe on an instruction, if so. */
export function reservedInstructions(binary: Binary): (address: Address) => string | undefined {
  const reserved = new Map<Address, string>();
  for (const table of binary.machine === "x86-64" ? TABLES : []) {
    const [start, bytes = Buffer.alloc(0)] = tableOf(binary, table);
    for (let at = 0; at + table.size <= bytes.length; at += table.size) {
      reserved.set(start + at + bytes.readInt32LE(at), table.what);
    }
  }
  return (address) => {
    const what =
      reserved.get(address) ?? (binary.bytesAt(address, UD2.length)?.equals(UD2) && "the trap of a BUG or a WARN");
    return what ? `its instruction is ${what}, which the kernel keeps probes off` : undefined;
  };
}

/** Whether the file shows that the function at an address calls ftrace, so that it is not `notrace`. */
export function callsFtrace(binary: Binary, entry: Address): boolean {
  const decoder = binary.machine === "x86-64" ? flowOf(binary).decoderAt(entry, ENTRY_BYTES) : undefined;
  if (!decoder || (decoder.isEndBranch && !decoder.decode(decoder.next))) return false;
  return decoder.target === binary.symbols.named("__fentry__")[0]?.address;
}
