/** The sites of a point that `sonde probe` may use, with perf's words for those that it may not. */
import { locate } from "../../define/locate.ts";
import { missingPoint } from "../../define/missing.ts";
import type { Located, Spot } from "../../define/spot.ts";
import { SondeError } from "../../model/errors.ts";
import type { Probe } from "../../model/probe.ts";
import { BLACKLISTED } from "../../target/kernel/guards.ts";
import { inOneLine, ProbeFailure } from "./failure.ts";
import type { ProbeContext, ProbeSubject } from "./subject.ts";

/** The POINT as it was typed. */
export function pointText({ text, event }: Probe): string {
  const rest = text.trim().slice(event === undefined ? 0 : text.trim().indexOf("=") + 1);
  return /^(?:"[^"]*"|\\.|\([^)]*\)|\S)+/su.exec(rest)?.[0] ?? rest;
}

export function notFound(probe: Probe, why?: SondeError): ProbeFailure {
  return new ProbeFailure("ENOENT", `Probe point '${pointText(probe)}' not found.${why ? ` (${inOneLine(why)})` : ""}`);
}

export function locatePoint({ binary }: ProbeSubject, probe: Probe, { sourceRoot }: ProbeContext): Located {
  try {
    const located = locate(binary, probe.point, { sourceRoot });
    if (located) return located;
    throw missingPoint([binary], probe.point);
  } catch (error) {
    throw error instanceof SondeError ? notFound(probe, error) : error;
  }
}

/** A site that the kernel forbids is left out with a warning, as perf does it. */
export function usableSpots(subject: ProbeSubject, probe: Probe, located: Located, context: ProbeContext): Spot[] {
  for (const skipped of located.skipped) context.notify(`Skipped ${skipped.function}: ${skipped.reason}.`);
  const spots = located.spots.filter((spot) => {
    const name = spot.function ?? pointText(probe);
    const refusal = subject.refusal?.(spot.address, name, located.glob);
    if (refusal === undefined) return true;
    const holder = subject.binary.symbols.covering(spot.address)?.name;
    const where = spot.inlined && holder ? `the copy of ${name} in ${holder}` : name;
    context.notify(
      refusal === BLACKLISTED ? `${where} is blacklisted function, skip it.` : `Skipped ${where}: ${refusal}.`,
    );
    return false;
  });
  if (spots.length === 0) throw notFound(probe);
  return spots;
}
