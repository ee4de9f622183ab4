/** Divides hooks among as few BPF programs as the verifier takes, and loads each with its map of rows. */
import type { Routine } from "../../compile/ebpf/instructions.ts";
import type { Hook, Program } from "../../compile/program.ts";
import { AttachType, createMap, fillMap, MapType, ProgramType } from "../../linux/bpf.ts";
import { Descriptor } from "../../linux/descriptor.ts";
import { words } from "../../linux/struct.ts";
import { TooLong } from "./link/assembler.ts";
import { type Environment, type HookKind, Row, type TaskFilter } from "./link/conventions.ts";
import { linkProgram } from "./link/program.ts";
import { allInstructions } from "./link/routine.ts";
import { load, TooComplex } from "./loader.ts";

/** The verifier's rewriting takes time in the square of a program's length. */
const INSTRUCTION_BUDGET = 12_000;
/** Each loop is a function, of which a program may have 256. */
const LOOP_BUDGET = 250;

/** A hook, with where it stands. */
export interface Spot {
  readonly hook: Hook;
  /** See `Row.base`. */
  readonly base: number;
}

export interface Dispatch<Placed extends Spot> extends HookKind {
  readonly filter?: TaskFilter;
  /** The keys under which hits of a spot may come. By default it is its index in its batch. */
  keysOf?(spot: Placed): readonly number[];
}

export interface Batch<Placed extends Spot> {
  readonly spots: readonly Placed[];
  readonly program: number;
}

/** Groups spots so that no two in a group share a key. */
export function byDistinctKeys<Placed>(
  spots: readonly Placed[],
  keysOf: (spot: Placed) => readonly number[],
): Placed[][] {
  const groups: { readonly spots: Placed[]; readonly keys: Set<number> }[] = [];
  for (const spot of spots) {
    const keys = keysOf(spot);
    let group = groups.find((each) => !keys.some((key) => each.keys.has(key)));
    if (!group) {
      group = { spots: [], keys: new Set() };
      groups.push(group);
    }
    group.spots.push(spot);
    for (const key of keys) group.keys.add(key);
  }
  return groups.map((group) => group.spots);
}

function routinesOf(spots: readonly Spot[]): number[] {
  return [...new Set(spots.map((spot) => spot.hook.routine))];
}

function withinBudget<Placed extends Spot>(spots: readonly Placed[], routines: readonly Routine[]): Placed[][] {
  const groups: Placed[][] = [];
  const groupOf = new Map<number, Placed[]>();
  let [length, loops] = [Infinity, 0];
  for (const routine of routinesOf(spots)) {
    const code = allInstructions(routines[routine]!.code);
    const ownLoops = code.filter((instruction) => instruction.op === "loop").length;
    [length, loops] = [length + code.length, loops + ownLoops];
    if (length > INSTRUCTION_BUDGET || loops > LOOP_BUDGET) {
      groups.push([]);
      [length, loops] = [code.length, ownLoops];
    }
    groupOf.set(routine, groups.at(-1)!);
  }
  for (const spot of spots) groupOf.get(spot.hook.routine)!.push(spot);
  return groups;
}

function fillRows<Placed extends Spot>(spots: readonly Placed[], { keysOf }: Dispatch<Placed>): Descriptor {
  const routines = routinesOf(spots);
  const entries = spots.flatMap((spot, index) => (keysOf?.(spot) ?? [index]).map((key) => ({ key, ...spot })));
  // A routine that takes no parameters may still form the pointer to them.
  const width = Row.parameters / 8 + spots.reduce((most, { hook }) => Math.max(most, hook.parameters.length), 1);
  const rows = Array<number>(entries.length * width).fill(0);
  entries.forEach(({ hook, base }, index) => {
    const put = (offset: number, value: number): void => {
      rows[index * width + offset / 8] = value;
    };
    put(Row.routine, routines.indexOf(hook.routine));
    put(Row.address, hook.address);
    put(Row.base, base);
    for (const [at, value] of hook.parameters.entries()) put(Row.parameters + at * 8, value);
  });
  const map = createMap({ type: MapType.hash, keySize: 8, valueSize: width * 8, entries: entries.length });
  fillMap(map, words(entries.map((entry) => entry.key)), words(rows));
  return new Descriptor(map);
}

function programKind({ space, key }: HookKind): Parameters<typeof load>[1] {
  if (space === "tracepoint") return { type: ProgramType.tracepoint };
  const link = space === "user" ? AttachType.uprobeMulti : AttachType.kprobeMulti;
  return { type: ProgramType.kprobe, sleepable: space === "user", attachType: key === "cookie" ? link : 0 };
}

/** Yields each program as soon as it is loaded, for the caller to keep. */
export function* loadBatches<Placed extends Spot>(
  program: Program,
  environment: Environment,
  all: readonly Placed[],
  dispatch: Dispatch<Placed>,
): Generator<Batch<Placed>> {
  const distinct = dispatch.keysOf ? byDistinctKeys(all, dispatch.keysOf) : [all];
  const waiting = distinct.flatMap((spots) => withinBudget(spots, program.routines));
  for (const spots of waiting) {
    const used = routinesOf(spots);
    using rows = fillRows(spots, dispatch);
    let loaded: number;
    try {
      const routines = used.map((index) => program.routines[index]!);
      loaded = load(linkProgram(environment, { ...dispatch, routines, rows: rows.number }), programKind(dispatch));
    } catch (error) {
      if (!(error instanceof TooComplex || error instanceof TooLong)) throw error;
      if (used.length === 1) throw new TooComplex();
      const half = new Set(used.slice(used.length / 2));
      waiting.push(...[false, true].map((side) => spots.filter((spot) => half.has(spot.hook.routine) === side)));
      continue;
    }
    yield { spots, program: loaded };
  }
}
