/**
 * What the jump engine keeps in a traced process. All that is needed to undo its work is there, so a forked
 * child, or a process whose sonde was killed, can be restored by looking at it alone.
 *
 *     home:   thread table | wiped page | process page | control | the program's memory
 *             \_ zero after a fork ___/   \ inherited /  \_ shared with sonde and all ___/
 *     arena:  header | services | routines | parameters | trampolines | origins | journal
 *
 * An arena lies near each patched object. Offsets into the home count from the control block, which /proc/PID/maps shows by name.
 */
import { PAGE_SIZE } from "../../model/address.ts";

/** Changes with the layout, so that no sonde misreads what another version left. */
export const SHARED_NAME = "sonde-jump-1";

export const Control = {
  /** A robust futex: sonde's thread id, which the kernel clears when sonde dies. Hooks run while it is set. */
  gate: 0,
  /** Raised to make every thread look up its identity again. */
  epoch: 8,
  /** Whether a thread waits for room in a ring. */
  patient: 16,
  /** Whether a new process tells sonde of itself. */
  announce: 20,
  /** The link of the robust list that `gate` is on. */
  link: 64,
  forked: 72,
  /** A futex, raised with each request. */
  doorbell: 128,
  slots: 192,
} as const;

export const GATE_OPEN = 0x3fffffff;

/** One request of a traced thread, which waits until it is answered or the gate closes. */
export const Slot = { state: 0, kind: 8, ids: 16, first: 24, second: 32, answer: 40 } as const;
export const SLOT_SIZE = 64;
export const SLOT_COUNT = 253;
export const SlotState = { free: 0, claimed: 1, posted: 2, taken: 3, answered: 4 } as const;
export const CONTROL_SIZE = Control.slots + SLOT_SIZE * SLOT_COUNT;

export const RequestKind = {
  /** `ids` are as the thread's own pid namespace has them. The answer is sonde's. */
  identify: 1,
  /** `first` is the directory's descriptor, and `second` the path. */
  exec: 2,
  /** The loader mapped or unmapped something. */
  loader: 3,
  /** `first` is the seccomp mode, and `second` the filter. */
  seccomp: 4,
} as const;

/** Inherited by a fork. */
export const Process = {
  firstArena: -PAGE_SIZE,
  forbidden: -PAGE_SIZE + 8,
  /** It may be in another pid namespace than sonde. */
  foreign: -PAGE_SIZE + 12,
  /** Several tasks share a thread pointer, so it does not tell them apart. */
  entangled: -PAGE_SIZE + 16,
  /** Where, from the thread pointer, the C library keeps the thread's id. */
  witness: -PAGE_SIZE + 24,
  /** The name of the thread that looked last, for threads that may not look. */
  name: -PAGE_SIZE + 32,
} as const;

/** What a seccomp filter takes away. */
export const Forbidden = { copying: 1, syscalls: 2, counter: 4 } as const;

export const Wiped = {
  pid: -2 * PAGE_SIZE,
  threaded: -2 * PAGE_SIZE + 4,
  /** The id that the process has for itself, if sonde made this home and no fork copied it. */
  original: -2 * PAGE_SIZE + 8,
} as const;

/** A thread's cached identity. It is keyed by thread pointer, and only that thread writes it. */
export const Thread = { base: 0, epoch: 8, witness: 16, local: 24, ids: 32, name: 40 } as const;
export const THREAD_SIZE = 64;
export const BUCKET_SIZE = 8 * THREAD_SIZE;
export const TABLE_SIZE = 2048 * BUCKET_SIZE;
export const TABLE = Wiped.pid - TABLE_SIZE;
export const PRIVATE_SIZE = -TABLE;

export const ARENA = {
  control: [0, 8],
  memory: [8, 8],
  bias: [16, 8],
  /** The kernel's clock data, or 0; the vDSO's `clock_gettime`; and how far ahead the time namespace is. */
  clockData: [24, 8],
  clockFunction: [32, 8],
  clockOffset: [40, 8],
  next: [48, 8],
  size: [56, 8],
  inode: [64, 8],
  journal: [72, 4],
  journalLength: [76, 4],
  /** They end at the journal. */
  origins: [80, 4],
  /** The object's `.rodata`, which is readable for as long as its code runs. */
  constants: [88, 8],
  constantsSize: [96, 8],
} as const;
export const ARENA_HEADER_SIZE = 128;

/** At this offset in the arena, a thread's state is what it would be at this address. */
export const Origin = { offset: 0, address: 4 } as const;
export const ORIGIN_SIZE = 12;
