/** Plain names for files whose paths the kernel would split. Like the events, they last until a restart at most. */
import fs from "node:fs";
import path from "node:path";
import type { Definition } from "./definition.ts";

const FOLDER = "/run/sonde-probe";

/** The kernel splits a line at bytes that are spaces in Latin-1, and takes `#` for a comment. */
export function needsAlias({ place }: Definition): boolean {
  return place.kind === "file" && /[\s#]/.test(Buffer.from(place.path).toString("latin1"));
}

function aliasOf({ group, event }: Definition): string {
  return `${FOLDER}/${group}.${event}`;
}

/** The same site, by a link in a folder of its event's own if it needs one. */
export function aliased(site: Definition): Definition {
  if (site.place.kind !== "file" || !needsAlias(site)) return site;
  fs.mkdirSync(aliasOf(site), { recursive: true });
  const link = `${aliasOf(site)}/${fs.readdirSync(aliasOf(site)).length}`;
  fs.symlinkSync(site.place.path, link);
  return { ...site, place: { ...site.place, path: link } };
}

export function unaliased(site: Definition): Definition {
  const { place } = site;
  if (place.kind !== "file" || path.dirname(place.path) !== aliasOf(site) || !fs.existsSync(place.path)) return site;
  return { ...site, place: { ...place, path: fs.readlinkSync(place.path) } };
}

export function removeAliases(event: Definition): void {
  fs.rmSync(aliasOf(event), { recursive: true, force: true });
}
