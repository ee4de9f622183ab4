/**
 * Starts the command line. The build leaves a pack of compiled code beside it. Under another version of Node, the
 * first run leaves one in the user's cache.
 */
import fs from "node:fs";
import { cacheFolder, store } from "../target/cache.ts";
import { type Compile, fromPackIn, loadPart, PACK, pack } from "./parts.ts";

function fromUserPack(): Compile | undefined {
  const folder = cacheFolder("sonde/code");
  if (!folder) return undefined;
  const kept = fromPackIn(folder);
  if (kept) return kept;
  store(`${folder}/${PACK}`, pack());
  return fromPackIn(folder);
}

if (process.env.SONDE_BUILDING) fs.writeFileSync(`${__dirname}/${PACK}`, pack());
loadPart("main", fromPackIn(__dirname) ?? fromUserPack());
