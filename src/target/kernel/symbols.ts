/** The running kernel's symbols and its modules', from the text of /proc/kallsyms. */
import fs from "node:fs";
import { type Address, addressFromHalves } from "../../model/address.ts";
import { SondeError } from "../../model/errors.ts";
import type { StackFrame } from "../../model/records.ts";

export interface KernelSymbol {
  readonly name: string;
  /** In the running kernel. It is 0 where the kernel hides addresses from this user. */
  readonly address: Address;
  /** Code, as opposed to data. */
  readonly text: boolean;
  /** Also `bpf`, and `__builtin__ftrace` and `__builtin__kprobes` for out-of-line pages. */
  readonly module?: string;
}

/** A line is `ADDRESS T NAME`, and for a module's symbol a tab and `[MODULE]`. */
const Column = { high: 0, low: 8, kind: 17, name: 19 } as const;
const NEWLINE = 10;
/** Bytes of text that hold a function's aliases and the symbol after it. A name has at most 512. */
const NEARBY = 1024;

/** No function is longer. An address further than this behind the last symbol is in none. */
export const LONGEST_FUNCTION = 1 << 20;

export class KernelSymbols {
  /** The kernel's own lines come first, by address, and end here. Those of modules are in no order. */
  private readonly ownEnd: number;
  private moduleLines: number[] | undefined;

  constructor(private readonly table: Buffer) {
    const tab = table.indexOf("\t");
    this.ownEnd = table.lastIndexOf(NEWLINE, tab) + 1;
  }

  /** The kernel's own first, then those of modules. */
  named(name: string): KernelSymbol[] {
    const found: KernelSymbol[] = [];
    for (let at = this.table.indexOf(` ${name}`); at >= 0; at = this.table.indexOf(` ${name}`, at + 1)) {
      const line = this.table.lastIndexOf(NEWLINE, at) + 1;
      const symbol = at + 1 === line + Column.name ? this.symbolAt(line) : undefined;
      if (symbol?.name === name) found.push(symbol);
    }
    return found;
  }

  /** The kernel's own symbols or one module's, by address, without the absolute and the per-CPU ones. */
  of(module: string | undefined): KernelSymbol[] {
    const [first, end] = ["start", "end"].map((bound) => this.named(`__per_cpu_${bound}`)[0]?.address ?? 0);
    return (module === undefined ? this.lines(0, this.ownEnd) : this.ofModules())
      .filter((line) => !"aA".includes(this.kindAt(line)))
      .map((line) => this.symbolAt(line))
      .filter((symbol) => symbol.module === module && !(symbol.address >= first! && symbol.address < end!));
  }

  /** Whether the kernel gives this user only names. */
  get hidden(): boolean {
    return !this.named("_stext")[0]?.address && !this.named("_text")[0]?.address;
  }

  /** Where `_text` is. */
  get text(): Address {
    const address = (this.named("_text")[0] ?? this.named("_stext")[0])?.address;
    if (address) return address;
    throw new SondeError(
      "the kernel hides its addresses from this user",
      "Run sonde as root, with kernel.kptr_restrict set to 0 or 1.",
    );
  }

  /** The function that holds an address, with where the next symbol starts. */
  covering(address: Address): (KernelSymbol & { readonly end: Address }) | undefined {
    const own = this.ownAround(address);
    const lines = own.length > 0 ? own : this.ofModules();
    let after = 0;
    for (let high = lines.length; after < high; ) {
      const middle = (after + high) >>> 1;
      if (this.addressAt(lines[middle]!) <= address) after = middle + 1;
      else high = middle;
    }
    const [start, end] = [after - 1, after].map((at) => (at in lines ? this.addressAt(lines[at]!) : undefined));
    if (!start || address - start >= LONGEST_FUNCTION) return undefined;
    // Markers of sections, such as `__sched_text_start`, share a function's address.
    const aliases: KernelSymbol[] = [];
    for (let at = after - 1; at >= 0 && this.addressAt(lines[at]!) === start; at--) {
      aliases.unshift(this.symbolAt(lines[at]!));
    }
    const code = aliases.filter((symbol) => symbol.text);
    const symbol = code.find(({ name }) => !isMarker(name)) ?? code[0];
    return symbol && { ...symbol, end: end ?? start + LONGEST_FUNCTION };
  }

  /** One frame of a kernel stack. A return address may lie just past the function that made the call. */
  frame(address: Address, isReturnAddress: boolean): StackFrame {
    const symbol = this.covering(isReturnAddress ? address - 1 : address);
    return { address, ...(symbol && { function: symbol.name }), inlined: false };
  }

  /** The kernel's own lines near an address, by bisecting the text. None if it lies outside them. */
  private ownAround(address: Address): number[] {
    const lineAt = (offset: number): number => (offset > 0 ? this.table.lastIndexOf(NEWLINE, offset - 1) + 1 : 0);
    let [low, high] = [0, this.ownEnd];
    while (high - low > NEARBY) {
      const middle = (low + high) >>> 1;
      const found = this.addressAt(lineAt(middle));
      // The per-CPU symbols may come first, with small offsets for addresses.
      if (found <= address || (found >= 0 && address < 0)) low = middle;
      else high = middle;
    }
    const lines = this.lines(lineAt(low - NEARBY), Math.min(high + NEARBY, this.ownEnd)).filter(
      (line) => this.addressAt(line) < 0 === address < 0,
    );
    const [first, last] = [lines[0], lines.at(-1)].map((line) => (line === undefined ? NaN : this.addressAt(line)));
    return address >= first! && address - last! < LONGEST_FUNCTION ? lines : [];
  }

  private ofModules(): number[] {
    this.moduleLines ??= this.lines(this.ownEnd, this.table.length)
      .map((line) => ({ line, address: this.addressAt(line) }))
      .sort((a, b) => a.address - b.address)
      .map(({ line }) => line);
    return this.moduleLines;
  }

  /** Those that start in a range. */
  private lines(from: number, to: number): number[] {
    const lines: number[] = [];
    for (let line = from; line < to; ) {
      const end = this.table.indexOf(NEWLINE, line);
      if (end < 0) break;
      if (end > line + Column.name) lines.push(line);
      line = end + 1;
    }
    return lines;
  }

  private kindAt(line: number): string {
    return String.fromCharCode(this.table[line + Column.kind] ?? 0);
  }

  private addressAt(line: number): Address {
    return addressFromHalves(this.hexWord(line + Column.low), this.hexWord(line + Column.high));
  }

  private hexWord(at: number): number {
    let word = 0;
    for (let digit = at; digit < at + 8; digit++) {
      const code = this.table[digit] ?? 0;
      word = (word << 4) | ((code & 15) + (code >> 6) * 9);
    }
    return word >>> 0;
  }

  private symbolAt(line: number): KernelSymbol {
    const end = this.table.indexOf(NEWLINE, line);
    const [name = "", module] = this.table
      .toString("latin1", line + Column.name, end < 0 ? undefined : end)
      .split("\t");
    const symbol = { name, address: this.addressAt(line), text: "tTwW".includes(this.kindAt(line)) };
    return module ? { ...symbol, module: module.slice(1, -1) } : symbol;
  }
}

/** Whether a symbol in code marks a section's bounds or the padding before a function, and is no function. */
export function isMarker(name: string): boolean {
  return /^(_[se]?(init)?text$|__(pfx|cfi)_|__\w+_text_(start|end)$|__(start|stop|end)_|[.$])/.test(name);
}

/** Reading takes the kernel some 50 ms. The answer is a snapshot: modules and BPF programs come and go. */
export function readKernelSymbols(): KernelSymbols {
  try {
    return new KernelSymbols(fs.readFileSync("/proc/kallsyms"));
  } catch {
    throw new SondeError("/proc/kallsyms cannot be read", "Mount /proc, on a kernel built with CONFIG_KALLSYMS.");
  }
}

/** Only the per-CPU symbols come before `_text`, and they take less than this. */
const HEAD_SIZE = 1 << 17;

/** Where `_text` is, without having the kernel list all its symbols. */
export function runningText(): Address {
  const head = Buffer.alloc(HEAD_SIZE);
  const descriptor = fs.openSync("/proc/kallsyms", "r");
  let size = 0;
  for (let read = 1; read > 0 && !head.includes(" _text\n"); size += read) {
    read = fs.readSync(descriptor, head, size, HEAD_SIZE - size, null);
  }
  fs.closeSync(descriptor);
  return (head.includes(" _text\n") ? new KernelSymbols(head.subarray(0, size)) : readKernelSymbols()).text;
}
