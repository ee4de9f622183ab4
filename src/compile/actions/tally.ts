/**
 * Adds a hit to a table at the probe. Only the first hit of a key sends a record, which tells sonde the key and
 * its entry. Once the table is full, each hit of a new key is such a record, so counts stay exact.
 */
import type { Expr } from "../../model/expression.ts";
import { SUB_BUCKET_BITS } from "../../model/histogram.ts";
import type { Tally } from "../../model/records.ts";
import type { Hit } from "../hit.ts";
import type { Code } from "../ir/code.ts";
import type { Label } from "../ir/statements.ts";
import {
  add,
  and,
  at,
  below,
  eq,
  GOLDEN,
  geu,
  gts,
  lts,
  mul,
  ne,
  not,
  or,
  shared,
  shl,
  shr,
  sub,
  type Word,
} from "../ir/words.ts";
import {
  LANES,
  type Layout,
  MESSAGE_BITS,
  PROBE_LIMIT,
  TALLY_KEY_WORDS,
  TallyEntry,
  type TallyRegion,
} from "../memory/layout.ts";
import { ringOf, send } from "../memory/ring.ts";
import { withScratch } from "../memory/scratch.ts";
import { Digest } from "../values/digest.ts";
import { rewriteFields, shapeOf, wordOffset, writeFields } from "../values/payload.ts";
import type { Bound } from "../values/place.ts";
import { copyPayload } from "./record.ts";

/** The words of a key's record. `entry` counts from 1; at 0 the record stands for its hit. */
export const KeyRecord = { entry: wordOffset(0), amount: wordOffset(1), key: wordOffset(2) } as const;

const LARGEST = 2n ** 63n - 1n;

export interface Tallying {
  readonly event: string;
  readonly key: readonly Bound[];
  readonly stack?: Expr | undefined;
  /** A histogram's is not negative. */
  readonly amount?: { readonly value: Expr; readonly shows: NonNullable<Tally["shows"]> } | undefined;
}

function tableOf(layout: Layout): TallyRegion {
  return layout.region("tally", () => {
    const entries = layout.budget(64, 8) / TallyEntry.size;
    const [next, index, offset] = [8, 2 * entries * 8, entries * TallyEntry.size].map((size) => layout.allocate(size));
    return { kind: "tally", next: next!, index: index!, offset: offset!, entries };
  });
}

/** As `bucketOf` does. */
function bucketAt(code: Code, amount: Expr): Expr {
  const rest = code.mutable(amount);
  const shift = code.mutable(0);
  for (const step of [32, 16, 8, 4, 2, 1]) {
    code.when(shr(rest, SUB_BUCKET_BITS + step), () => {
      code.set(rest, shr(rest, step));
      code.set(shift, add(shift, step));
    });
  }
  return add(shl(shift, SUB_BUCKET_BITS), rest);
}

function keepExtreme(code: Code, address: Expr, amount: Expr, beats: typeof lts): void {
  code.when(beats(amount, at(address)), () => {
    code.loop((done) => {
      const held = code.let(at(address));
      code.jumpIf(not(beats(amount, held)), done);
      code.compareExchange(address, held, amount);
    });
  });
}

interface Key {
  readonly message: number;
  readonly words: readonly Expr[];
  readonly size: Word;
  readonly write: (payload: Expr) => void;
}

function addUnder(hit: Hit, { stack, amount }: Tallying, key: Key, lost: Label): void {
  const { code, layout } = hit;
  const table = tableOf(layout);
  const slots = 2 * table.entries;
  const source = add(shl(hit.index, MESSAGE_BITS), key.message);
  const place = add(mul(source, LANES), below(code.call("lane"), LANES));
  const tag = code.let(amount?.shows === "histogram" ? or(shl(bucketAt(code, amount.value), 48), place) : place);
  const words = [tag, ...key.words];
  const mixed = key.words.reduce((sum, next) => mul(add(sum, next), GOLDEN), mul(tag, GOLDEN));
  const home = code.let(shr(mixed, 64 - Math.log2(slots)));
  const slot = code.mutable(home);
  const number = code.mutable(0);
  const indexWord = (): Expr => shared(table.index, below(slot, slots), 8);
  const entryOf = (): Expr => code.let(shared(table.offset, below(sub(number, 1), table.entries), TallyEntry.size));
  const announce = (): void => {
    const write = (payload: Expr): void => {
      key.write(payload);
      code.store(payload, KeyRecord.entry, number);
      if (amount) code.store(payload, KeyRecord.amount, amount.value);
    };
    send(code, ringOf(layout), { site: hit.index, message: key.message, size: key.size, write }, lost);
  };
  code.block((done) => {
    code.block((found) => {
      code.block((noEntry) => {
        // A stack with an odd number is never seen again.
        if (stack) code.jumpIf(and(stack, 1), noEntry);
        code.loop((vacant) => {
          code.set(number, at(indexWord()));
          code.jumpIf(eq(number, 0), vacant);
          const entry = entryOf();
          code.block((other) => {
            words.forEach((one, index) => void code.jumpIf(ne(at(entry, TallyEntry.key + 8 * index), one), other));
            code.jump(found);
          });
          code.set(number, 0);
          code.set(slot, add(slot, 1));
          code.jumpIf(geu(slot, add(home, PROBE_LIMIT)), noEntry);
        });
        const taken = code.fetchAdd(shared(table.next), 1);
        code.jumpIf(geu(taken, table.entries), noEntry);
        code.set(number, add(taken, 1));
        const entry = entryOf();
        words.forEach((one, index) => void code.store(entry, TallyEntry.key + 8 * index, one));
        code.store(entry, TallyEntry.min, LARGEST);
        code.store(entry, TallyEntry.max, -LARGEST);
      });
      announce();
      code.jumpIf(eq(number, 0), done);
      // If another thread takes the slot first, the key gets a second entry later, and sonde adds the two.
      code.compareExchange(indexWord(), 0, number);
    });
    const entry = entryOf();
    if (amount) {
      keepExtreme(code, add(entry, TallyEntry.min), amount.value, lts);
      keepExtreme(code, add(entry, TallyEntry.max), amount.value, gts);
      code.increase(add(entry, TallyEntry.total), amount.value);
    }
    code.increase(add(entry, TallyEntry.count));
  });
}

export function tally(hit: Hit, given: Tallying, lost: Label): void {
  const { code } = hit;
  const { event, stack } = given;
  const tallying = { ...given, amount: given.amount && { ...given.amount, value: code.let(given.amount.value) } };
  const shape = shapeOf(hit, given.key, { words: stack ? 3 : 2, wide: true });
  const { fields, size } = shape;
  const extra = { ...(stack && { stack: KeyRecord.key }), ...(given.amount && { amounts: given.amount.shows }) };
  const message = hit.declare({ kind: "key", event, fields, size, ...extra });
  const count = (size - KeyRecord.key) / 8;
  if (shape.limit === size && count < TALLY_KEY_WORDS) {
    const start = sub(code.buffer(size - KeyRecord.key), KeyRecord.key);
    writeFields(hit, shape, start);
    if (stack) code.store(start, KeyRecord.key, stack);
    const words = Array.from({ length: count }, (_, index) => at(start, KeyRecord.key + 8 * index));
    const write = (payload: Expr): void =>
      words.forEach((one, index) => void code.store(payload, KeyRecord.key + 8 * index, one));
    addUnder(hit, tallying, { message, words, size, write }, lost);
    return;
  }
  withScratch(code, hit.layout, shape.limit, lost, (room, failed) => {
    const written = rewriteFields(hit, shape, room);
    if (stack) code.store(room, KeyRecord.key, stack);
    const digest = new Digest(code);
    digest.addBytes(add(room, KeyRecord.key), sub(written, KeyRecord.key));
    const write = (payload: Expr): void => copyPayload(code, payload, room, written);
    addUnder(hit, tallying, { message, words: digest.words, size: written, write }, failed);
  });
}
