/** Runs a line program's instructions into sequences of rows (DWARF 5, section 6.2.5). */
import type { Address } from "../../model/address.ts";
import type { LineProgram } from "./line-program.ts";

/** A row is this many numbers, in this order. The discriminator is above the flags. */
export const Column = { offset: 0, file: 1, line: 2, column: 3, flags: 4, count: 5 } as const;
export const Flag = { statement: 1, prologueEnd: 2, epilogueBegin: 4, bits: 3 } as const;

/** Rows at rising offsets from `start`. */
export interface Sequence {
  readonly start: Address;
  readonly end: Address;
  readonly rows: Uint32Array;
}

const Standard = {
  ...{ extended: 0, copy: 1, advance_pc: 2, advance_line: 3, set_file: 4, set_column: 5, negate_stmt: 6 },
  ...{ const_add_pc: 8, fixed_advance_pc: 9, set_prologue_end: 10, set_epilogue_begin: 11 },
} as const;
const Extended = { end_sequence: 1, set_address: 2, set_discriminator: 4 } as const;

let scratch = new Uint32Array(Column.count << 12);

function grown(): typeof scratch {
  const larger = new Uint32Array(2 * scratch.length);
  larger.set(scratch);
  scratch = larger;
  return larger;
}

/** Runs the program up to the end of the next sequence. */
export function readSequence({
  code,
  defaultStatement,
  instructionSize,
  lineBase,
  lineRange,
  operandCounts,
}: LineProgram): Sequence | undefined {
  const { bytes, end } = code;
  let rows = scratch;
  const firstSpecial = operandCounts.length + 1;
  let [start, length, offset, file, line, column] = [0, 0, 0, 1, 1, 0];
  let flags = defaultStatement ? Flag.statement : 0;
  while (code.position < end) {
    const opcode = bytes[code.position++]!;
    if (opcode >= firstSpecial || opcode === Standard.copy) {
      if (opcode >= firstSpecial) {
        offset += (((opcode - firstSpecial) / lineRange) | 0) * instructionSize;
        line += lineBase + ((opcode - firstSpecial) % lineRange);
      }
      if (length === rows.length) rows = grown();
      rows[length++] = offset;
      rows[length++] = file;
      rows[length++] = line;
      rows[length++] = column;
      rows[length++] = flags;
      flags &= Flag.statement;
    } else if (opcode === Standard.set_column) column = code.uleb();
    else if (opcode === Standard.negate_stmt) flags ^= Flag.statement;
    else if (opcode === Standard.advance_line) line = (line + code.sleb()) | 0;
    else if (opcode === Standard.set_file) file = code.uleb();
    else if (opcode === Standard.advance_pc) offset += code.uleb() * instructionSize;
    else if (opcode === Standard.const_add_pc) offset += (((255 - firstSpecial) / lineRange) | 0) * instructionSize;
    else if (opcode === Standard.fixed_advance_pc) offset += code.u16();
    else if (opcode === Standard.set_prologue_end) flags |= Flag.prologueEnd;
    else if (opcode === Standard.set_epilogue_begin) flags |= Flag.epilogueBegin;
    else if (opcode === Standard.extended) {
      const size = code.uleb();
      const after = code.position + size;
      const extended = size === 0 ? 0 : code.u8();
      if (extended === Extended.set_discriminator)
        flags = (flags & ((1 << Flag.bits) - 1)) | (code.uleb() << Flag.bits);
      else if (extended === Extended.set_address) {
        const address = code.address();
        if (length === 0) start = address;
        offset = (address - start) | 0;
        // Views count from 0 again, so the rows that were here belong to the code before, and cover nothing.
        while (length > 0 && rows[length - Column.count] === offset) length -= Column.count;
      }
      code.skip(after - code.position);
      if (extended === Extended.end_sequence) return { start, end: start + offset, rows: rows.slice(0, length) };
    } else for (let count = operandCounts[opcode - 1]!; count > 0; count--) code.uleb();
  }
  return undefined;
}
