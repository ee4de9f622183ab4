// Bytes that were allocated and never freed, by the stack that allocated them.
//   sonde run leaks.ts -- COMMAND
import { type ProbeHit, probe, sums, table } from "sonde";

const leaked = sums("bytes never freed");
const live = table("live", { bytes: "number", stack: "stack" }, { capacity: 500_000 });

function allocated({ pid, retval, stack }: ProbeHit, bytes: number): void {
  if (!retval) return;
  const block = { bytes, stack };
  live.set([pid, retval], block);
  leaked.add(bytes, block.stack);
}

function freed({ pid }: ProbeHit, address: number): void {
  const block = live.get([pid, address]);
  if (block && live.delete([pid, address])) leaked.add(-block.bytes, block.stack);
}

probe("malloc%return", (hit) => allocated(hit, hit.vars.$arg1));
probe("calloc%return", (hit) => allocated(hit, hit.vars.$arg1 * hit.vars.$arg2));
probe("free", (hit) => freed(hit, hit.vars.$arg1));
probe("realloc%return", (hit) => {
  if (hit.retval || hit.vars.$arg2 === 0) freed(hit, hit.vars.$arg1);
  // It may have called malloc, which has counted the block already.
  freed(hit, hit.retval);
  allocated(hit, hit.vars.$arg2);
});
