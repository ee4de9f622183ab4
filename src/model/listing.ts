/** What `list` and `doctor` find: the things in a file that can be probed, and what works on this machine. */
import type { Address } from "./address.ts";

export interface Listed {
  readonly type: "function" | "marker";
  /** As a probe names it. */
  readonly name: string;
  /** Of a C++ function: the name that picks this overload, when put in double quotes. */
  readonly signature?: string;
  readonly object: string;
  /** Of its first body or marker. A function that is always inlined has none. */
  readonly address?: Address;
  readonly file?: string;
  readonly line?: number;
  /** Left out if nothing describes them. */
  readonly parameters?: readonly { readonly name: string; readonly type: string }[];
  /** How many inlined copies it has. */
  readonly inlined?: number;
}

/** What `doctor` finds about one thing that sonde can do. */
export interface Finding {
  readonly what: string;
  readonly works: boolean;
  readonly cause?: string;
  /** The command or change that makes it work. */
  readonly next?: string;
}
