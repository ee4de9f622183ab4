/** Stores each stack twice: once with its names, as an addition, and in every sample as perf's call chain. */
import type { HitBatch, Stack, StackFrame } from "../../model/records.ts";
import { StackLimit } from "../additions.ts";
import { ChainContext, WORD } from "../layout.ts";
import { encodeAddition } from "./encode.ts";
import type { OutputFile } from "./output.ts";

export interface StoredStack {
  /** 0 is no stack. */
  readonly id: number;
  /** The count, and then the addresses, each as two words. */
  readonly chain: Int32Array;
}

/** Twice what perf shows, and few enough to fit beside the largest payload. */
const CHAIN_LIMIT = 256;

export class StackTable {
  private readonly none: StoredStack = { id: 0, chain: callChain([]) };
  private stacks = new WeakMap<Stack, StoredStack>();
  private readonly frames = new Map<string, number>();
  /** Saves making a key for a frame that comes as the same object again. */
  private mentioned = new WeakMap<StackFrame, number>();
  private count = 0;
  private entries = 0;

  constructor(private readonly output: OutputFile) {}

  /** Makes sure that the stacks of some hits are in the file, at least the first one's. Gives where those hits end. */
  define(stacks: HitBatch["stacks"], from: number, to: number): number {
    for (let hit = from; hit < to; hit++) {
      const stack = stacks?.[hit];
      if (!stack || this.stacks.has(stack)) continue;
      // Making room would forget the stacks of the hits before.
      if (hit > from) return hit;
      this.add(stack);
    }
    return to;
  }

  stored(stack: Stack | undefined): StoredStack {
    return stack ? this.stacks.get(stack)! : this.none;
  }

  private add(stack: Stack): void {
    const forget =
      this.entries + stack.length >= StackLimit.entries || this.frames.size + stack.length > StackLimit.frames;
    if (forget) {
      this.stacks = new WeakMap();
      this.frames.clear();
      this.mentioned = new WeakMap();
      this.count = this.entries = 0;
    }
    const frames = stack.map((frame) => this.mention(frame));
    this.output.append(encodeAddition({ type: "stack", ...(forget && { forget }), frames }));
    this.entries += stack.length + 1;
    this.stacks.set(stack, { id: ++this.count, chain: callChain(stack) });
  }

  private mention(frame: StackFrame): StackFrame | number {
    const same = this.mentioned.get(frame);
    if (same !== undefined) return same;
    const key = `${frame.address} ${frame.inlined} ${frame.line} ${frame.function} ${frame.file}`;
    const known = this.frames.get(key);
    if (known === undefined) this.frames.set(key, this.frames.size);
    this.mentioned.set(frame, known ?? this.frames.size - 1);
    return known ?? frame;
  }
}

/** perf finds inlined frames by itself, and needs telling where the kernel's addresses end. */
function callChain(stack: Stack): Int32Array {
  const chain: number[] = [];
  let context = 0;
  for (const { address, inlined } of stack) {
    if (inlined || chain.length >= CHAIN_LIMIT) continue;
    const own = address < 0 ? ChainContext.kernel : ChainContext.user;
    if (own !== context) chain.push(own);
    context = own;
    chain.push(address);
  }
  const words = new Int32Array(2 * (chain.length + 1));
  [chain.length, ...chain].forEach((value, index) => {
    words[2 * index] = value;
    words[2 * index + 1] = Math.floor(value / WORD);
  });
  return words;
}
