/** Compares `sonde probe -D` with perf's on definitions sampled from a real vmlinux. gdb settles differences. */
import { expect } from "vitest";
import { run, shell, sonde } from "../support/run.ts";

/** Each site's fetches by name, keyed by its event and its address. */
type Sites = Map<string, Map<string, string>>;

const FORMS = [" $params", "%return $retval", " $params", ":4 $vars"];

export class Vmlinux {
  private readonly addresses = new Map<string, bigint[]>();

  constructor(private readonly path: string) {
    for (const line of shell("/", `nm -n '${path}'`).split("\n")) {
      const [address = "", kind = "", name = ""] = line.split(" ");
      if (/^[tT]$/.test(kind)) this.addresses.set(name, [...(this.addresses.get(name) ?? []), BigInt(`0x${address}`)]);
    }
  }

  /** Evenly spaced functions: by turns their parameters, their result, and their variables at a line. */
  sample(count: number): string[] {
    const names = [...this.addresses].filter(([name, all]) => /^[a-z]\w*$/.test(name) && all.length === 1);
    const nameAt = (at: number) => names[Math.floor(((at + 0.5) * names.length) / count)]![0];
    return Array.from({ length: count }, (_, at) => nameAt(at) + FORMS[at % FORMS.length]);
  }

  /** Fails on any difference that is not perf's fault. Gives nothing where perf refuses, or else whether all was equal. */
  compare(probe: string): "same" | "perf is wrong" | undefined {
    const theirs = this.sites(run("/", ["perf", "probe", "-k", this.path, "-D", probe]).stdout);
    if (theirs.size === 0) return undefined;
    const { stdout, stderr } = sonde("/", ["probe", "-k", this.path, "-D", probe]);
    const ours = this.sites(stdout);
    const [name = ""] = probe.split(/[ :%]/);
    let verdict: "same" | "perf is wrong" = "same";
    for (const [site, fetches] of theirs) {
      const own = ours.get(site);
      const differing = [...fetches].filter(([key, fetch]) => own?.get(key) !== fetch);
      if (own?.size === fetches.size && differing.length === 0) continue;
      verdict = "perf is wrong";
      const address = site.split(" ")[1]!;
      const frames = shell("/", `addr2line -fie '${this.path}' ${address}`).split("\n");
      if (!own) expect.soft(frames, `${probe}: perf's site must be in another function`).not.toContain(name);
      for (const [key, fetch] of own ? differing : []) {
        const isCut = own?.get(key)?.startsWith(fetch.replace(/:.*/, ":")) && /(\]|string)$/.test(own.get(key) ?? "");
        const isLackingElsewhere = ours.size > 1 && new RegExp(`'${key}'.*: at .*left out`).test(stderr);
        // At an entry the frame is not made yet, so these are the return address, or not the function's memory.
        const isUnborn =
          this.addresses.get(name)?.includes(BigInt(address)) && /^((\+0|-\d+)\(%sp|-\d+\(%bp)\)/.test(fetch);
        const isExplained = isCut || isLackingElsewhere || isUnborn || this.isWrong(name, address, key);
        expect.soft(isExplained, `${probe}: ${fetch}\n${stdout}${stderr}`).toBe(true);
      }
    }
    return verdict;
  }

  /** Whether gdb says that the function has no such variable, or that it is computed or missing at an address. */
  private isWrong(name: string, address: string, key: string): boolean {
    const gdb = (place: string) => run("/", ["gdb", "-batch", "-ex", `info scope ${place}`, this.path]).stdout;
    const described = (scope: string) => scope.split(/^Symbol /m).find((one) => one.startsWith(`${key} is`));
    if (!described(gdb(name))) return true;
    const [first = "", ...ranges] = described(gdb(`*${address}`))?.split("Range ") ?? [];
    const holds = (range: string) => {
      const [from = "", to = ""] = range.split(/[-:]/);
      return BigInt(from) <= BigInt(address) && BigInt(address) < BigInt(to);
    };
    const location = ranges.length > 0 ? ranges.find(holds) : first;
    return !location || /DW_OP_(stack_value|implicit)|optimized out|synthetic|piece/.test(location);
  }

  private sites(output: string): Sites {
    const sites: Sites = new Map();
    for (const [, head, symbol = "", offset = "", rest = ""] of output.matchAll(/^(\S+) (\S+)\+(\d+)(.*)$/gm)) {
      const address = (this.addresses.get(symbol)?.[0] ?? 0n) + BigInt(offset);
      const fetches = rest.split(" ").filter(Boolean);
      sites.set(
        `${head} 0x${address.toString(16)}`,
        new Map(fetches.map((one) => [one.split("=")[0]!, one.replace(/^\w+=/, "")])),
      );
    }
    return sites;
  }
}
