/** What the fork guard's programs, and the thread that answers them, agree on. */

/** `late` is set if the task has given up waiting. */
export const Request = { task: 0, thread: 8, late: 16, size: 24 } as const;

export interface Setting {
  /** The COMMAND's first task. */
  readonly root: number;
  /** Descriptors: the map of descendants, and the ring of requests. */
  readonly members: number;
  readonly ring: number;
  /** A shared count of the forks that went ahead unguarded. */
  readonly late: Int32Array;
}
