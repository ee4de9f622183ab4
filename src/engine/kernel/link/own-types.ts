/** The BTF that a program needs of its own: for callbacks, and for a member that the kernel is to look up. */
import type { Assembler } from "./assembler.ts";

const [MAGIC_AND_VERSION, HEADER_SIZE] = [0x0001eb9f, 24];
const Kind = { struct: 4 << 24, function: 12 << 24, prototype: 13 << 24 } as const;
const Type = { prototype: 1, function: 2, inner: 3, holder: 4 } as const;
const FIELD_BYTE_OFFSET = 0;

/** `static void sonde(void)`, which serves for every function of a program. */
export const FUNCTION_TYPE = Type.function;

const bytesOf = (words: readonly number[]): Buffer => Buffer.from(Uint32Array.from(words).buffer);

/** The kernel finds its own struct and member by the names of these, which are otherwise made up. */
export function ownTypes(relocation: Assembler["relocation"]): { bytes: Buffer; relocations: Buffer | undefined } {
  let names = "\0";
  const named = (text: string): number => {
    const offset = names.length;
    names += `${text}\0`;
    return offset;
  };
  const types = [
    [0, Kind.prototype, 0],
    [named("sonde"), Kind.function, Type.prototype],
  ];
  if (relocation) {
    types.push(
      [0, Kind.struct, 8],
      [named(relocation.struct), Kind.struct | 1, 8, named(relocation.member), Type.inner, 0],
    );
  }
  const relocations = relocation && bytesOf([relocation.index * 8, Type.holder, named("0:0"), FIELD_BYTE_OFFSET]);
  const size = types.flat().length * 4;
  const header = [MAGIC_AND_VERSION, HEADER_SIZE, 0, size, size, names.length];
  return { bytes: Buffer.concat([bytesOf([...header, ...types.flat()]), Buffer.from(names)]), relocations };
}
