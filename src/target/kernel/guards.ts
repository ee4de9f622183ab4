/** Where the running kernel allows no probe, and where one is allowed but unwise. */
import { readKernelFile, readTracefs } from "../../linux/tracefs.ts";
import { type Address, addressOf } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import { kernelRelease, linesOf } from "./modules.ts";

export const BLACKLISTED = "it is on the kernel's blacklist for probes";
const NOTRACE = "it is a notrace function, or freed after start-up, and the kernel allows no probe in those";
const UNWISE = "probes themselves run through it, or it runs on an idle CPU; name it exactly to probe it anyway";

/** What handling a hit calls, so that most hits would be missed, and what runs where RCU is not watching. */
const UNWISE_NAMES =
  /^(_*rcu_|_*srcu_read_|migrate_(dis|en)able|preempt_count_|_*bpf_|trace_call_bpf|_*ftrace_|k(ret)?probe_|fprobe_|rethook_|(arch_cpu|default|acpi|intel|mwait|poll)_idle|cpuidle_enter)/;

function readBlacklist(): [Address, Address][] {
  const ranges = (readKernelFile("debugfs", "kprobes/blacklist") ?? "").matchAll(/^(0x\w+)-(0x\w+)/gm);
  return Array.from(ranges, ([, start = "", end = ""]) => [addressOf(BigInt(start)), addressOf(BigInt(end))]);
}

/** Lines of `NAME` or `NAME [MODULE]`; nothing where the kernel does not insist on them. */
function readTraceable(): Set<string> | undefined {
  if (linesOf(`/boot/config-${kernelRelease()}`).includes("CONFIG_KPROBE_EVENTS_ON_NOTRACE=y")) return undefined;
  try {
    const text = readTracefs("available_filter_functions");
    return text ? new Set(text.split("\n")) : undefined;
  } catch (error) {
    // This user may not read it, so the kernel has the last word.
    if (error instanceof SondeError) return undefined;
    throw error;
  }
}

/** A place in the running kernel. */
export interface GuardedSite {
  /** Asked only of a user who can read the blacklist. */
  readonly address: () => Address;
  /** The names of the function that holds it. */
  readonly symbols: readonly string[];
  readonly module: string | undefined;
  /** Spares reading the list of such functions, which takes the kernel a tenth of a second. */
  readonly callsFtrace: boolean;
}

export class KernelGuards {
  private readonly blacklist = readBlacklist();
  private traceable: { readonly names: Set<string> | undefined } | undefined;

  refusal({ address: running, symbols, module, callsFtrace }: GuardedSite, viaGlob: boolean): string | undefined {
    const address = this.blacklist.length > 0 ? running() : 0;
    if (this.blacklist.some(([start, end]) => address >= start && address < end)) return BLACKLISTED;
    // The kernel judges a part such as `f.cold` by `f`.
    const names = symbols.flatMap((name) => [name, name.replace(/\..*/, "")]);
    if (!callsFtrace && !this.isTraceable(names.map((name) => (module ? `${name} [${module}]` : name)))) return NOTRACE;
    return viaGlob && names.some((name) => UNWISE_NAMES.test(name)) ? UNWISE : undefined;
  }

  private isTraceable(lines: readonly string[]): boolean {
    this.traceable ??= { names: readTraceable() };
    const { names } = this.traceable;
    return !names || lines.some((line) => names.has(line));
  }
}
