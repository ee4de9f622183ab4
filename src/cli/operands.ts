/** The parts of a command line whose order matters: `-- COMMAND`, and which `-x`, `-m` or `-K` a probe follows. */
import { parseArgs } from "node:util";
import type { Command } from "commander";
import type { ProbeRequest, Scope } from "../model/request.ts";

export function splitCommand(words: readonly string[]): { own: string[]; command: string[] } {
  const at = words.indexOf("--");
  return at < 0 ? { own: [...words], command: [] } : { own: words.slice(0, at), command: words.slice(at + 1) };
}

export interface Operands {
  /** The operands before `--`, and the events of `-e`. */
  readonly probes: readonly ProbeRequest[];
  readonly command: readonly string[];
  /** The last `-x`, `-m` or `-K`. */
  readonly scope?: Scope;
}

function scopeOf(option: string, value = ""): Scope | undefined {
  if (option === "exec") return { kind: "file", path: value };
  if (option === "module") return { kind: "module", name: value };
  return option === "kernel" ? { kind: "kernel" } : undefined;
}

/** Commander keeps no order between options and operands, so the words that it accepted are read again. */
export function operandsOf(parsed: Command, words = process.argv.slice(3)): Operands {
  const { own, command } = splitCommand(words);
  const options = Object.fromEntries(
    parsed.options.map((option) => [
      option.name(),
      { type: option.required ? "string" : "boolean", ...(option.short && { short: option.short.slice(1) }) } as const,
    ]),
  );
  const probes: ProbeRequest[] = [];
  let scope: Scope | undefined;
  for (const token of parseArgs({ args: own, options, strict: false, tokens: true }).tokens) {
    if (token.kind === "positional") probes.push({ text: token.value, ...(scope && { scope }) });
    else if (token.kind !== "option") continue;
    else if (token.name === "event") probes.push({ text: token.value ?? "", existing: true });
    else scope = scopeOf(token.name, token.value) ?? scope;
  }
  if (!scope || probes.some((probe) => probe.scope)) return { probes, command, ...(scope && { scope }) };
  // No probe follows it, so it can only be meant for those before it.
  return { probes: probes.map((probe) => (probe.existing ? probe : { ...probe, scope })), command, scope };
}
