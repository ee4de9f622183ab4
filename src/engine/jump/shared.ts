/** Sonde's side of the memory that it shares with every traced process. */
import fs from "node:fs";
import { futexWait, futexWake, Lifeline } from "../../linux/futex.ts";
import { libc, tryLibc } from "../../linux/libc.ts";
import { MapFlag, MappedMemory, Protection } from "../../linux/memory.ts";
import { cString, member } from "../../linux/struct.ts";
import { foreign } from "../../linux/syscall.ts";
import { EngineRefusal } from "../../model/errors.ts";
import { CONTROL_SIZE, Control, SHARED_NAME, SLOT_COUNT, SLOT_SIZE, Slot, SlotState } from "./layout.ts";

const Memfd = { closeOnExec: 1, sealable: 2, addSeals: 1033, noShrinking: 2 } as const;
const PUNCH_HOLE = 3;

/** A traced process can write anything here, so none of it is trusted further than that process. */
export interface Request {
  /** As an offset from the control block. */
  readonly slot: number;
  readonly kind: number;
  readonly pid: number;
  readonly tid: number;
  /** Its low 32 bits, signed. */
  readonly first: number;
  readonly second: number;
}

export class SharedMemory implements Disposable {
  readonly descriptor: number;
  readonly inode: number;
  readonly size: number;
  /** The program's part. */
  readonly memory: ArrayBuffer;
  private readonly mapped: MappedMemory;
  private readonly control: Buffer;
  private readonly lifeline: Lifeline;

  constructor(
    programSize: number,
    private readonly settings: { readonly patient: boolean; readonly announce: boolean },
  ) {
    this.size = CONTROL_SIZE + programSize;
    this.descriptor = libc("memfd_create", cString(SHARED_NAME), Memfd.closeOnExec | Memfd.sealable);
    if (tryLibc("ftruncate", this.descriptor, this.size) < 0) {
      fs.closeSync(this.descriptor);
      const megabytes = Math.ceil(this.size / 2 ** 20);
      throw new EngineRefusal(
        `its ${megabytes} MB of shared memory are over the limit on the size of files`,
        "Raise the limit with ulimit -f.",
      );
    }
    libc("fcntl", this.descriptor, Memfd.addSeals, Memfd.noShrinking);
    this.inode = fs.fstatSync(this.descriptor).ino;
    this.mapped = new MappedMemory(this.size, Protection.read | Protection.write, MapFlag.shared, this.descriptor);
    this.control = Buffer.from(this.mapped.bytes, 0, CONTROL_SIZE);
    this.memory = foreign().koffi.view(BigInt(this.mapped.address + CONTROL_SIZE), programSize);
    this.settle();
    this.newEpoch();
    this.lifeline = new Lifeline(this.control, this.mapped.address, Control.gate, Control.link);
  }

  get forked(): boolean {
    return this.control[Control.forked] !== 0;
  }

  /** The gate, as a process that has this memory reads it. */
  get gate(): Buffer {
    return this.control.subarray(Control.gate, Control.gate + 4);
  }

  /** Puts back what the hooks go by. Gives whether the gate had been overwritten, which may have stopped them. */
  repair(): boolean {
    this.settle();
    return this.lifeline.renew();
  }

  private settle(): void {
    this.control.writeInt32LE(Number(this.settings.patient), Control.patient);
    this.control.writeInt32LE(Number(this.settings.announce), Control.announce);
  }

  newEpoch(): void {
    Atomics.add(new BigInt64Array(this.mapped.bytes, Control.epoch, 1), 0, 1n);
  }

  /** Takes the requests that are posted. `rung` then settles at the next one, or after a while. */
  takeRequests(milliseconds: number): { requests: Request[]; rung: Promise<void> } {
    const { control } = this;
    const rings = control.readInt32LE(Control.doorbell);
    const requests: Request[] = [];
    for (let index = 0, slot = Control.slots as number; index < SLOT_COUNT; index++, slot += SLOT_SIZE) {
      const state = control.readBigUInt64LE(slot + Slot.state);
      // Threads would wait for ever for a slot that was scribbled on.
      if (state > SlotState.answered) control.fill(0, slot + Slot.state, slot + Slot.state + 8);
      if (Number(state) !== SlotState.posted) continue;
      control[slot + Slot.state] = SlotState.taken;
      const [tid, pid] = [control.readInt32LE(slot + Slot.ids), control.readInt32LE(slot + Slot.ids + 4)];
      const [first, second] = [control.readInt32LE(slot + Slot.first), member(control, [slot + Slot.second, 8])];
      requests.push({ slot, kind: control[slot + Slot.kind]!, pid, tid, first, second });
    }
    return { requests, rung: futexWait(this.mapped.address + Control.doorbell, rings, milliseconds) };
  }

  /** The answer to `identify` is the ids. */
  answer({ slot, pid, tid }: Request): void {
    this.control.writeInt32LE(tid, slot + Slot.answer);
    this.control.writeInt32LE(pid, slot + Slot.answer + 4);
    this.control[slot + Slot.state] = SlotState.answered;
    futexWake(this.mapped.address + slot + Slot.state);
  }

  /** From now on no hook runs its routine, and no thread waits for sonde. */
  closeGate(): void {
    this.lifeline[Symbol.dispose]();
    for (let slot = Control.slots as number; slot < CONTROL_SIZE; slot += SLOT_SIZE) {
      if (this.control[slot + Slot.state] !== SlotState.free) futexWake(this.mapped.address + slot + Slot.state);
    }
    this.control.writeInt32LE(~this.control.readInt32LE(Control.doorbell), Control.doorbell);
    futexWake(this.mapped.address + Control.doorbell);
  }

  /** Gives the pages back even if some process still maps them. */
  [Symbol.dispose](): void {
    this.closeGate();
    this.mapped[Symbol.dispose]();
    libc("fallocate", this.descriptor, PUNCH_HOLE, CONTROL_SIZE, this.size);
    fs.closeSync(this.descriptor);
  }
}
