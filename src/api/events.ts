/** `-e`: finds events that exist already, and says how their sites and fields are planned. */

import { typeSpelt } from "../define/kernel/btf-types.ts";
import { fetchScope, tracepointScope } from "../define/kernel/event-scope.ts";
import { locate } from "../define/locate.ts";
import type { PlanBuilder, Wanted } from "../define/plan.ts";
import { scopeOf } from "../define/site-values.ts";
import type { SourceType } from "../define/values/source-type.ts";
import { type Definition, formatPlace, nameOf } from "../engine/tracefs/definition.ts";
import { byEvent, listEvents } from "../engine/tracefs/events.ts";
import { readEventFormat, readTracefs, TEMPORARY_GROUP } from "../linux/tracefs.ts";
import { SondeError } from "../model/errors.ts";
import { binary, given } from "../model/expression.ts";
import { globMatcher, isGlob } from "../model/glob.ts";
import { didYouMean, nearest } from "../model/nearest.ts";
import type { Probe } from "../model/probe.ts";
import { parseTraceFormat } from "../model/trace-format.ts";
import { parseProbe } from "../syntax/probe.ts";
import { parseValue } from "../syntax/value.ts";
import { readKernelBtf } from "../target/kernel/btf.ts";
import { codeAt, type Open } from "./event-place.ts";

export type SiteTaker = Pick<PlanBuilder, "add" | "addScoped">;

/** `GROUP:EVENT [VALUE]...`. Without values, it has every field. Its point means nothing. */
export function parseExisting(text: string): Probe {
  const values = text.trim().replace(/^\S*\s*/, "");
  return { ...parseProbe(`event ${values || "$params"}`), text };
}

function namesMatching(pattern: string): string[] {
  const [group = "", event = ""] = pattern.split(":");
  if (!isGlob(pattern) && readEventFormat(group, event) !== undefined) return [pattern];
  const all = (readTracefs("available_events") ?? "")
    .split("\n")
    .filter((name) => name && !name.startsWith(TEMPORARY_GROUP));
  const found = all.filter(globMatcher(pattern.includes(":") ? pattern : `*:${pattern}`));
  if (found.length > 0) return found;
  const near = nearest(pattern, all);
  throw new SondeError(
    `there is no event ${pattern}`,
    didYouMean(near) ?? "Give GROUP:EVENT, as perf list and sonde probe -l show them.",
  );
}

/** BPF on a probe event is given registers and no record, so its sites become sites of sonde's own. */
async function addSite(builder: SiteTaker, wanted: Wanted, site: Definition, open: Open): Promise<void> {
  const { place, group, event, isReturn } = site;
  const code = await codeAt(place, open);
  const holder = code?.subject.binary.symbols.covering(code.address);
  // The kernel also takes a return probe just after a function's `endbr64`.
  const address = isReturn && place.kind !== "file" ? holder?.address : code?.address;
  const point = { kind: "address", address: address ?? 0, at: { kind: isReturn ? "return" : "entry" } } as const;
  const [found] = (code && address !== undefined && locate(code.subject.binary, point)?.spots) || [];
  if (!code || !found) {
    throw new SondeError(`${nameOf(site)} is on ${formatPlace(place)}, where sonde finds no code`, "Define it again.");
  }
  const semaphore =
    place.kind === "file" && place.semaphore && code.subject.binary.elf.addressOfOffset(place.semaphore);
  const marker = { provider: group, name: event, address: found.address, arguments: "" };
  const spot = semaphore ? { ...found, marker: { ...marker, semaphore } } : found;
  // The kernel counts `@+OFFSET` from the site, whichever segment the offset is in.
  const distance = place.kind === "file" ? found.address - place.offset : 0;
  const fileAddress = (offset: number) => binary("add", given("bias"), distance + offset);
  const scope = fetchScope(nameOf(site), scopeOf(code.subject, found), site.arguments.map(parseValue), fileAddress);
  const subject = { ...code.subject, scopeAt: () => scope };
  const probe = { ...wanted.probe, group, event, point };
  builder.add({ ...wanted, probe }, [{ subject, located: { spots: [spot], skipped: [], glob: false } }]);
}

function addTracepoint(builder: SiteTaker, wanted: Wanted, name: string): void {
  const [group = "", event = ""] = name.split(":");
  const fields = parseTraceFormat(readEventFormat(group, event) ?? "")?.fields ?? [];
  const find = (spelling: string): SourceType | undefined => {
    const btf = readKernelBtf();
    return btf && typeSpelt(btf, spelling);
  };
  builder.addScoped(wanted, { kind: "tracepoint", name }, tracepointScope(name, fields, find), { event, group });
}

export async function planExisting(builder: SiteTaker, wanted: Wanted, open: Open): Promise<void> {
  const [pattern = ""] = wanted.probe.text.trim().split(/\s/);
  const defined = byEvent(listEvents());
  for (const name of namesMatching(pattern)) {
    const sites = defined.get(name);
    if (!sites) addTracepoint(builder, wanted, name);
    for (const site of sites ?? []) await addSite(builder, wanted, site, open);
  }
}
