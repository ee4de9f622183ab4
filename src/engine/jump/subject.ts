/** What is to be done to one file, wherever it is mapped: its hooks, the engine's watches, and their windows. */
import path from "node:path";
import { type CodeFlow, flowOf } from "../../arch/x86/flow.ts";
import {
  findRawSyscalls,
  findSyscalls,
  START_OF_ANY_SYSCALL,
  type SyscallSite,
  startsOfSyscall,
  syscallAfter,
} from "../../arch/x86/syscall-sites.ts";
import { Syscall } from "../../arch/x86/syscalls.ts";
import { type Window, WindowPlanner } from "../../arch/x86/windows.ts";
import type { Binary } from "../../binary/binary.ts";
import type { Hook, Program } from "../../compile/program.ts";
import type { Address } from "../../model/address.ts";
import type { WatchName } from "./code/runtime.ts";
import { WATCHED_SYSCALLS } from "./code/watching.ts";

/** What runs around one moved instruction. */
export interface Stubs {
  readonly hooks: Hook[];
  readonly before: WatchName[];
  readonly after: WatchName[];
}

export interface Subject {
  readonly binary: Binary;
  readonly windows: readonly Window[];
  readonly stubs: ReadonlyMap<Address, Stubs>;
  readonly hooks: readonly Hook[];
  readonly refused: ReadonlyMap<Hook, string>;
}

/** The watches that only some programs need. */
export interface Interests {
  /** Libraries are to be probed before their relocations run any of their code. */
  readonly libraries: boolean;
  readonly names: boolean;
}

const C_LIBRARY = /^(libc[.-]|libpthread[.-]|ld-musl)/;
const UNWINDER = /^libgcc_s[.-]/;
const V8_CODE = "v8_Default_embedded_blob_code_";
const GNU_LOADER = /^ld-(linux|\d)/;

export function isSystemLibrary(name: string): boolean {
  return [C_LIBRARY, GNU_LOADER, UNWINDER].some((pattern) => pattern.test(path.basename(name)));
}

function addressesOf(binary: Binary, name: string): Address[] {
  return [...new Set(binary.symbols.named(name).map(({ address }) => address))];
}

function returnsOf(flow: CodeFlow, name: string): SyscallSite[] {
  const returns = addressesOf(flow.binary, name).flatMap((entry) => flow.pieceAt(entry)?.returns ?? []);
  return returns.map((address) => ({ address, after: false }));
}

function hasOwnUnwinder({ dynamic, elf }: Binary): boolean {
  const throws = dynamic.executable && elf.section(".gcc_except_table") !== undefined;
  return throws && !dynamic.needed.some((name) => UNWINDER.test(name));
}

/** V8 maps its built-in code a second time, next to what it compiles, and runs that copy. */
function whyBypassed({ symbols }: Binary, address: Address): string | undefined {
  const builtin = symbols.covering(address)?.name.startsWith("Builtins_") && symbols.named(V8_CODE).length > 0;
  return builtin ? "it is JIT code: V8 runs a copy of it" : undefined;
}

function findWatches(flow: CodeFlow, interests: Interests): [WatchName, SyscallSite[]][] {
  const { binary } = flow;
  const name = path.basename(binary.dynamic.soname ?? binary.name);
  const loader = GNU_LOADER.test(name);
  const library = C_LIBRARY.test(name) || (binary.dynamic.executable && !binary.elf.interpreter && !loader);
  const unwinders = UNWINDER.test(name) || hasOwnUnwinder(binary) ? addressesOf(binary, "_Unwind_Find_FDE") : [];
  const watches: [WatchName, SyscallSite[]][] = [
    ["watchUnwinder", unwinders.map((address) => ({ address, after: false }))],
  ];
  if (!loader && !C_LIBRARY.test(name))
    watches.push(["watchSyscall", findRawSyscalls(flow, [Syscall.execve, Syscall.execveat])]);
  if (!loader && !library) return watches;
  watches.push(["watchLoader", returnsOf(flow, "_dl_debug_state")]);
  // The loader closes a library's file as soon as all of it is mapped.
  if (loader && interests.libraries) watches.push(["watchLoader", findSyscalls(flow, startsOfSyscall(Syscall.close))]);
  if (loader) return watches;
  const named = addressesOf(binary, "syscall").flatMap((entry) => syscallAfter(flow, entry) ?? []);
  const starts = WATCHED_SYSCALLS.flatMap((each) => startsOfSyscall(Syscall[each]));
  watches.push([
    "watchSyscall",
    [...named, ...findSyscalls(flow, named.length > 0 ? starts : [...starts, START_OF_ANY_SYSCALL])],
  ]);
  // It names another thread by writing to /proc.
  if (interests.names) watches.push(["watchRename", returnsOf(flow, "pthread_setname_np")]);
  return watches;
}

function whyUntouchable(binary: Binary): string | undefined {
  if (binary.machine !== "x86-64") return `${binary.name} is not x86-64 code`;
  if (binary.go) return "Go's runtime inspects program counters, so its code cannot be moved";
  return undefined;
}

export function planSubject(binary: Binary, hooks: readonly Hook[], interests: Interests): Subject {
  const untouchable = whyUntouchable(binary);
  const stubs = new Map<Address, Stubs>();
  const refused = new Map<Hook, string>();
  if (untouchable)
    return { binary, windows: [], stubs, hooks, refused: new Map(hooks.map((hook) => [hook, untouchable])) };
  const flow = flowOf(binary);
  const planner = new WindowPlanner(flow);
  const stubsAt = (address: Address): Stubs => {
    if (!stubs.has(address)) stubs.set(address, { hooks: [], before: [], after: [] });
    return stubs.get(address)!;
  };
  for (const [name, sites] of findWatches(flow, interests)) {
    for (const { address, after } of sites) {
      if (planner.cover(address, true) !== undefined) continue;
      const names = stubsAt(address)[after ? "after" : "before"];
      if (!names.includes(name)) names.push(name);
    }
  }
  for (const hook of hooks.toSorted((a, b) => a.address - b.address)) {
    const reason = whyBypassed(binary, hook.address) ?? planner.cover(hook.address);
    if (reason) refused.set(hook, reason);
    else stubsAt(hook.address).hooks.push(hook);
  }
  return { binary, windows: planner.windows, stubs, hooks, refused };
}

export function usesNames(program: Program): boolean {
  const uses = (code: Program["routines"][number]["code"]): boolean =>
    code.some((each) => (each.op === "loop" ? uses(each.body) : each.op === "service" && each.name === "identify"));
  return program.routines.some(({ code }) => uses(code));
}
