/** The functions that a script imports. They only take note: handlers are compiled once the top level has ended. */
import { isDeepStrictEqual } from "node:util";
import { SondeError } from "../../model/errors.ts";
import type { Hit } from "../../model/hits.ts";
import type { Scope } from "../../model/request.ts";
import { TEXT_LIMIT } from "../../model/types.ts";
import { LONGEST_SECONDS } from "../../model/units.ts";
import { type Aggregate, type Callable, Script, type TableDeclaration } from "./script.ts";
import type {
  AggregateOptions,
  Amounts,
  Counts,
  EntryOf,
  KeptType,
  KeyPart,
  ProbeHit,
  Row,
  Table,
  TableOptions,
  TableShape,
  VariablesOf,
  Where,
} from "./types.ts";

const KEPT_TYPES: readonly KeptType[] = ["number", "pointer", "boolean", "string", "stack"];
const TABLE = { members: 8, capacity: 100_000, textCapacity: 16_000, mostKeys: 1_000_000, textBytes: 256 } as const;

function insist(holds: boolean, caller: string, wanted: string): void {
  if (!holds) throw new SondeError(`${caller}() needs ${wanted}`);
}

const isWithin = (value: number, most: number): boolean => Number.isInteger(value) && value > 0 && value <= most;

const atTheProbe = (name: string) => (): never => {
  throw new SondeError(`${name}() runs at the probe, so only a handler can call it`);
};

function scopeOf(where: Where): Scope {
  if (where === "kernel") return { kind: "kernel" };
  if (typeof where === "object" && "file" in where) return { kind: "file", path: where.file };
  insist(typeof where === "object" && "module" in where, "probe", '"kernel", { file } or { module } as its place');
  return { kind: "module", name: where.module };
}

function handle(caller: string, specs: string | readonly string[], body: Callable, more: object): void {
  const script = Script.declaring(caller);
  const texts = [specs].flat();
  insist(texts.length > 0 && texts.every((text) => typeof text === "string"), caller, "a probe's text, or several");
  insist(typeof body === "function", caller, "a function as its handler");
  script.handlers.push({ probes: texts.map((text) => ({ text, scope: script.scope, ...more })), body });
}

/** Runs `handler` at every site of the probes, which are written as on the command line. */
export function probe<const Spec extends string>(
  spec: Spec | readonly Spec[],
  handler: (hit: ProbeHit<VariablesOf<Spec>>) => void,
  where?: Where,
): void {
  handle("probe", spec, handler, where ? { scope: scopeOf(where) } : {});
}

/** The same for a `GROUP:EVENT` that exists already: a tracepoint, or one from `sonde probe`. */
export function tracepoint<const Spec extends string>(
  event: Spec | readonly Spec[],
  handler: (hit: ProbeHit<VariablesOf<Spec>>) => void,
): void {
  handle("tracepoint", event, handler, { existing: true });
}

/** Sends a record from a handler. It is printed, or given to `listener`, which runs in Node. */
export const emit: (values?: { readonly [name: string]: KeyPart }, listener?: (hit: Hit) => unknown) => void =
  atTheProbe("emit");

function keep<Held>(caller: string, declared: Aggregate | TableDeclaration, held: Held): Held {
  const { state } = Script.declaring(caller);
  const { name } = declared;
  insist(typeof name === "string" && name !== "", caller, "a name");
  insist(
    ![...state.values()].some((other) => other.name === name),
    caller,
    `a name of its own, and "${name}" is taken`,
  );
  state.set(held, declared);
  return held;
}

function aggregate(
  caller: string,
  shows: Aggregate["shows"],
  name: string,
  options?: AggregateOptions,
): Counts & Amounts {
  const script = Script.declaring(caller);
  const declared: Aggregate = { kind: "aggregate", name, shows, print: options?.print !== false };
  const rows = (): Row[] => script.running?.rows(declared) ?? [];
  return keep(caller, declared, {
    add: atTheProbe(`${name}.add`),
    rows,
    get: (...key) => rows().find((row) => isDeepStrictEqual(row.key, key))?.value,
  } satisfies Counts & Amounts);
}

/** How often each key was added. */
export function counts(name: string, options?: AggregateOptions): Counts {
  return aggregate("counts", undefined, name, options);
}

/** The sum of the amounts of each key. A key whose sum is back at 0 is left out. */
export function sums(name: string, options?: AggregateOptions): Amounts {
  return aggregate("sums", "sum", name, options);
}

export function minima(name: string, options?: AggregateOptions): Amounts {
  return aggregate("minima", "min", name, options);
}

export function maxima(name: string, options?: AggregateOptions): Amounts {
  return aggregate("maxima", "max", name, options);
}

/** The distribution of the amounts of each key, which may not be negative. */
export function histogram(name: string, options?: AggregateOptions): Amounts {
  return aggregate("histogram", "histogram", name, options);
}

/** Carries values from one hit to another. `shape` is a type's name, such as `"number"`, or an object of them. */
export function table<const Shape extends TableShape = "number">(
  name: string,
  shape: Shape = "number" as Shape,
  options: TableOptions = {},
): Table<EntryOf<Shape>> {
  const members =
    typeof shape === "string"
      ? [{ type: shape as KeptType }]
      : Object.entries(shape).map(([member, type]) => ({ name: member, type: type as KeptType }));
  const known = isWithin(members.length, TABLE.members) && members.every(({ type }) => KEPT_TYPES.includes(type));
  insist(known, "table", `as its shape one of "${KEPT_TYPES.join('", "')}", or an object of up to ${TABLE.members}`);
  const texts = members.some(({ type }) => type === "string");
  const { capacity = texts ? TABLE.textCapacity : TABLE.capacity, textBytes = TABLE.textBytes } = options;
  insist(isWithin(capacity, TABLE.mostKeys), "table", `a capacity from 1 to ${TABLE.mostKeys}`);
  insist(isWithin(textBytes, TEXT_LIMIT), "table", `textBytes from 1 to ${TEXT_LIMIT}`);
  const method = (of: string) => atTheProbe(`${name}.${of}`);
  const methods = { get: method("get"), has: method("has"), set: method("set"), delete: method("delete") };
  return keep("table", { kind: "table", name, members, capacity, textBytes }, { ...methods, add: method("add") });
}

/** Calls back in Node this often while tracing goes on. */
export function every(seconds: number, callback: () => unknown): void {
  const { timers } = Script.declaring("every");
  const valid = seconds > 0 && seconds <= LONGEST_SECONDS && typeof callback === "function";
  insist(valid, "every", `from above 0 to ${LONGEST_SECONDS} seconds, and a function`);
  timers.push({ seconds, callback });
}

/** Calls back in Node once the probes are gone, before the results are printed. A promise is waited for. */
export function onEnd(callback: () => unknown): void {
  insist(typeof callback === "function", "onEnd", "a function");
  Script.declaring("onEnd").enders.push(callback);
}

/** From a timer or a listener: ends tracing as Ctrl-C does. The traced program runs on. */
export function stop(): void {
  Script.current?.running?.stop();
}
