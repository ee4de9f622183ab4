/** Changes to a process's code: making them, undoing them, and the record of them that its arena keeps. */
import { JUMP_SIZE } from "../../../arch/x86/opcodes.ts";
import type { ProcessMemory } from "../../../linux/process-memory.ts";
import { member } from "../../../linux/struct.ts";
import type { Address } from "../../../model/address.ts";
import { PAGE_SIZE } from "../../../model/address.ts";

/** With no bytes, it stands for a USDT semaphore that was raised. */
export interface Change {
  readonly address: Address;
  /** The code is correct after every phase, and after any part of one. They are undone in reverse. */
  readonly phase: number;
  readonly old: Buffer;
  readonly new: Buffer;
}

const Entry = { address: 0, phase: 8, length: 10, old: 12, new: 18 } as const;
export const JOURNAL_ENTRY_SIZE = 24;

export function encodeJournal(changes: readonly Change[]): Buffer {
  const bytes = Buffer.alloc(changes.length * JOURNAL_ENTRY_SIZE);
  changes.forEach((change, index) => {
    const at = index * JOURNAL_ENTRY_SIZE;
    bytes.writeUIntLE(change.address, at + Entry.address, 6);
    bytes.writeUInt16LE(change.phase, at + Entry.phase);
    bytes[at + Entry.length] = change.old.length;
    bytes.set(change.old, at + Entry.old);
    bytes.set(change.new, at + Entry.new);
  });
  return bytes;
}

export function decodeJournal(bytes: Buffer): Change[] {
  return Array.from({ length: Math.floor(bytes.length / JOURNAL_ENTRY_SIZE) }, (_, index) => {
    const at = index * JOURNAL_ENTRY_SIZE;
    const length = Math.min(bytes[at + Entry.length]!, Entry.new - Entry.old);
    const part = (offset: number): Buffer => bytes.subarray(at + offset, at + offset + length);
    const [address, phase] = [member(bytes, [at + Entry.address, 8]), bytes.readUInt16LE(at + Entry.phase)];
    return { address, phase, old: part(Entry.old), new: part(Entry.new) };
  });
}

const pageOf = (address: Address): number => Math.floor(address / PAGE_SIZE);

/** Calls `visit` with the present bytes of each run of changes in one phase and on neighbouring pages. */
function eachRun(
  memory: ProcessMemory,
  changes: readonly Change[],
  order: 1 | -1,
  visit: (run: Change[], bytes: Buffer, start: Address) => void,
): void {
  const sorted = changes
    .filter(({ old }) => old.length > 0)
    .sort((a, b) => order * (a.phase - b.phase) || a.address - b.address);
  for (let first = 0, last = 0; first < sorted.length; first = ++last) {
    const { address, phase } = sorted[first]!;
    while (sorted[last + 1]?.phase === phase && pageOf(sorted[last + 1]!.address) <= pageOf(sorted[last]!.address) + 1)
      last++;
    const end = sorted[last]!.address + sorted[last]!.old.length;
    visit(sorted.slice(first, last + 1), memory.readSome(address, end - address), address);
  }
}

function holds(bytes: Buffer, offset: number, expected: Buffer): boolean {
  return expected.every((byte, index) => bytes[offset + index] === byte);
}

/** The first change whose bytes in the process are not those of the file. */
export function firstMismatch(memory: ProcessMemory, changes: readonly Change[]): Change | undefined {
  let found: Change | undefined;
  eachRun(memory, changes, 1, (run, bytes, start) => {
    found ??= run.find(({ address, old }) => !holds(bytes, address - start, old));
  });
  return found;
}

/** Whether any of the jumps is still there. A short one could be so by chance, in a file that was loaded later. */
export function isApplied(memory: ProcessMemory, changes: readonly Change[]): boolean {
  return changes.some(
    (change) => change.new.length === JUMP_SIZE && memory.readSome(change.address, JUMP_SIZE).equals(change.new),
  );
}

/**
 * Gives the changes made. Bytes that someone else has changed since are left alone. The kernel heeds SIGKILL
 * between the pages of a write, so a jump that straddles two is written on its own, to pages already copied.
 */
function swap(memory: ProcessMemory, changes: readonly Change[], order: 1 | -1): Change[] {
  const made: Change[] = [];
  eachRun(memory, changes, order, (run, bytes, start) => {
    const due = run.filter(({ address, old }) => holds(bytes, address - start, old));
    const straddles = ({ address, old }: Change): boolean => pageOf(address) !== pageOf(address + old.length - 1);
    for (const change of due) if (!straddles(change)) bytes.set(change.new, change.address - start);
    if (due.length > 0) memory.write(start, bytes);
    for (const change of due) {
      if (straddles(change)) memory.write(change.address, change.new);
      made.push(change);
    }
  });
  for (const { address, old } of changes) {
    const count = old.length === 0 ? memory.integer(address, 2) + order : -1;
    if (count >= 0) memory.setInteger(address, 2, count);
  }
  return made;
}

/** Every thread that could run the code must be stopped. */
export function applyChanges(memory: ProcessMemory, changes: readonly Change[]): Change[] {
  return swap(memory, changes, 1);
}

export function undoChanges(memory: ProcessMemory, changes: readonly Change[]): Change[] {
  return swap(
    memory,
    changes.map((change) => ({ ...change, old: change.new, new: change.old })),
    -1,
  );
}
