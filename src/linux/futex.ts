/** Futexes in memory that is shared with other processes. The system call numbers are x86-64's. */

import { words } from "./struct.ts";
import { addressOfBuffer, checked, syscallInBackground, trySyscall } from "./syscall.ts";

export const FutexOperation = { wait: 0, wake: 1 } as const;
const Call = { gettid: 186, futex: 202, setRobustList: 273 } as const;

export function futexWake(address: number): void {
  trySyscall(Call.futex, address, FutexOperation.wake, 2 ** 31 - 1);
}

/** Waits in the background, unless the word differs from `value`. */
export async function futexWait(address: number, value: number, milliseconds: number): Promise<void> {
  await syscallInBackground(Call.futex, address, FutexOperation.wait, value, words([0, milliseconds * 1e6]));
}

/** A word that holds this thread's id, which the kernel clears when the thread dies, however that happens. */
export class Lifeline implements Disposable {
  private static readonly held = new Set<Lifeline>();
  /** `robust_list_head`: the first link, the distance from a link to its word, and a pending link. */
  private static head?: BigInt64Array;

  /**
   * It replaces the C library's list of robust mutexes for this thread, of which Node has none.
   * @param word the futex, as an offset in `memory`, which is at `address`
   * @param link where 8 bytes are free; the same distance from the word for every lifeline
   */
  constructor(
    private readonly memory: Buffer,
    private readonly address: number,
    private readonly word: number,
    private readonly link: number,
  ) {
    Lifeline.held.add(this);
    this.renew();
  }

  /** Writes the word and its link anew, and gives whether the word had changed. */
  renew(): boolean {
    const tid = trySyscall(Call.gettid);
    const changed = this.memory.readInt32LE(this.word) !== tid;
    this.memory.writeInt32LE(tid, this.word);
    this.relink();
    return changed;
  }

  private relink(): void {
    Lifeline.head ??= new BigInt64Array(new ArrayBuffer(24));
    const { head } = Lifeline;
    const start = addressOfBuffer(new Uint8Array(head.buffer));
    let next = start;
    for (const each of Lifeline.held) {
      each.memory.writeBigInt64LE(BigInt(next), each.link);
      next = each.address + each.link;
    }
    head.set([BigInt(next), BigInt(this.word - this.link)]);
    checked("set_robust_list", trySyscall(Call.setRobustList, start, head.byteLength));
  }

  [Symbol.dispose](): void {
    if (!Lifeline.held.has(this)) return;
    this.memory.writeInt32LE(0, this.word);
    Lifeline.held.delete(this);
    this.relink();
  }
}
