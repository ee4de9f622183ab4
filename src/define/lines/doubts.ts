/**
 * Says why the sites of a line or an inlined copy may not be hit once for each pass over it. gcc's markers follow each
 * pass through all but vectorising. Without them, it is known only where each instruction came from. That is enough if
 * the code is in one piece, and is held in its place by something that an optimiser may not move.
 */
import { flowOf } from "../../arch/x86/flow.ts";
import { Flow } from "../../arch/x86/opcodes.ts";
import { isPacked } from "../../arch/x86/vectors.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Address } from "../../model/address.ts";
import { enclosingFunction, isInlined } from "../functions/instance.ts";
import { isUnoptimised } from "./optimised.ts";
import { callOf } from "./owners.ts";
import { type Paths, pathsOf, type Step } from "./paths.ts";
import { decisionsOf } from "./strays.ts";
import type { Region } from "./walk.ts";

export const Doubt = {
  vectorised: "the compiler vectorised it, so one hit can stand for several",
  scattered: "the compiler repeated or split its code, and did not record where each pass starts",
  loose: "it has no branch, call or store of its own, so the compiler was free to move it",
  merged: "the compiler may have merged its start with a test around it",
  looping: "a loop comes back to its start in a way that cannot be told from a new pass",
  turns: "it is the test of a loop, which once optimised may count each turn rather than each start",
  unread: "it is optimised, and only x86-64 code is checked for what the compiler moved",
} as const;

/**
 * @param starts where the region's sites are
 * @param resumed whether control also comes back to it, other than at a site, after it has left
 */
export function doubtAbout(
  binary: Binary,
  region: Region,
  starts: readonly Address[],
  resumed: boolean,
): string | undefined {
  const { owners, rows, marked, copy } = region;
  // rustc inlines some functions even when it optimises nothing else.
  if (!(copy && owners.style === "mixed") && isUnoptimised(binary, owners)) return undefined;
  const isOwn = (at: Address) => rows.some(({ address, end }) => at >= address && at < end);
  if (isVectorised(binary, starts, isOwn)) return Doubt.vectorised;
  if (marked && copy) return undefined;
  const paths = pathsOf(binary, owners.host);
  if (!paths) return marked ? undefined : Doubt.unread;
  if (!copy && starts.some((start) => closesLoop(paths, region, start))) return Doubt.turns;
  const [start, other] = starts;
  if (marked || start === undefined) return undefined;
  if (other !== undefined || resumed || isUnrolled(paths, region, start)) return Doubt.scattered;
  // Go keeps a mark for each inlined call, which stops it from running the copy ahead of a test.
  if (!(binary.go && copy) && !rows.some((row) => paths.stepsIn(row).some(isFixed))) return Doubt.loose;
  if (branchesBefore(paths, start).some((at) => isNotEarlier(paths, region, at))) return Doubt.merged;
  return loopsPast(paths, region, start) ? Doubt.scattered : undefined;
}

/** Whether a site leads to packed instructions of its own, and is in a loop of one block or is one of several. */
export function isVectorised(binary: Binary, starts: readonly Address[], isOwn: (at: Address) => boolean): boolean {
  return starts.some((start) => {
    const decoder = binary.machine === "x86-64" ? flowOf(binary).pieceAt(start)?.decoder : undefined;
    let packed = false;
    for (let at = start; decoder?.decode(at); at = decoder.next) {
      if (decoder.flow !== Flow.next)
        return packed && (starts.length > 1 || (decoder.flow === Flow.branch && decoder.target <= start));
      packed ||= isPacked(decoder) && isOwn(at);
    }
    return false;
  });
}

function isFixed({ flow, stores, shuffles }: Step): boolean {
  return (stores && !shuffles) || (flow !== Flow.next && flow !== Flow.jump);
}

/** The instructions from one on, up to and with the first that has a choice. */
function straightFrom(paths: Paths, start: Address): Set<Address> {
  const straight = new Set([start]);
  for (const at of straight) if (paths.after(at).length === 1) straight.add(paths.after(at)[0]!);
  return straight;
}

/** Whether a site leads straight to a branch of its own line that goes back round it. */
function closesLoop(paths: Paths, { owners, isOutside }: Region, start: Address): boolean {
  const end = [...straightFrom(paths, start)].at(-1)!;
  const row = decisionsOf(paths, owners.rows).get(end);
  const goesBack = end >= start && paths.stepAt(end)?.targets.some((target) => target <= start);
  return row !== undefined && goesBack === true && !isOutside(row);
}

/** Whether much of the code that follows a site, up to the next branch, is there more than once. */
function isUnrolled(paths: Paths, { owners, rows }: Region, start: Address): boolean {
  const straight = straightFrom(paths, start);
  const own = rows.filter(({ address, column }) => column > 0 && straight.has(address));
  const places = new Set(own.map((row) => owners.placeOf(row))).size;
  return places > 0 && own.length >= places * 1.5;
}

/** Whether some of its code is in a loop that passes neither its site nor a branch of its own. */
function loopsPast(paths: Paths, { owners, rows, isOutside }: Region, start: Address): boolean {
  const decisions = decisionsOf(paths, owners.rows);
  const isOwnBranch = (at: Address) =>
    paths.stepAt(at)?.flow === Flow.branch && decisions.has(at) && !isOutside(decisions.get(at)!);
  const onward = (at: Address) => (at === start || isOwnBranch(at) ? [] : paths.after(at));
  const reachedFrom = (from: readonly Address[]): Set<Address> => {
    const reached = new Set(from.flatMap(onward));
    for (const at of reached) for (const next of onward(at)) reached.add(next);
    return reached;
  };
  // Code that runs on from the site, with no way in from elsewhere, is in no loop without it.
  const first = new Set([start]);
  const end = rows.at(-1)?.end ?? start;
  for (const at of first)
    for (const next of paths.after(at)) if (next < end && paths.before(next).length === 1) first.add(next);
  const later = rows.map(({ address }) => address).filter((address) => !first.has(address));
  const again = reachedFrom(later);
  return later.some((row) => again.has(row) && reachedFrom([row]).has(row));
}

/** The last branch on each way to an address, leaving out the ways round a loop. */
function branchesBefore(paths: Paths, start: Address): Address[] {
  const seen = new Set([start]);
  const found: Address[] = [];
  for (const at of seen) {
    const ways = paths.before(at);
    for (const from of ways.length > 1 ? ways.filter((one) => one < at) : ways) {
      if (paths.stepAt(from)?.flow === Flow.branch) found.push(from);
      else seen.add(from);
    }
  }
  return found;
}

/** Whether a branch of other code is written on the region's line or after it, in the innermost function with both. */
function isNotEarlier(paths: Paths, { owners, place, isOutside }: Region, branch: Address): boolean {
  const row = decisionsOf(paths, owners.rows).get(branch);
  if (!row || !isOutside(row)) return false;
  for (
    let { within, line } = place;
    ;
    [within, line] = [callOf(enclosingFunction(within.parent)!), within.callLine ?? 0]
  ) {
    const other = owners.lineIn(within, row);
    if (other !== undefined) return other >= line;
    if (!isInlined(within)) return false;
  }
}
