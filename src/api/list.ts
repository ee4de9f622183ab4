/** What can be probed in a file, a process or the kernel. */
import { isFunctionSymbol } from "../define/functions/find.ts";
import { isMangled, nameOfSymbol, withoutGenerics } from "../define/functions/names.ts";
import { listSubject } from "../define/listing.ts";
import { missingPoint } from "../define/missing.ts";
import { fileSubject, type Subject } from "../define/subject.ts";
import { SondeError } from "../model/errors.ts";
import { isGlob } from "../model/glob.ts";
import type { Listed } from "../model/listing.ts";
import type { Scope } from "../model/request.ts";
import { Lookup, type LookupRequest } from "./lookup.ts";

export interface ListRequest extends LookupRequest {
  /** Without it, the target's program and libraries are listed. */
  readonly scope?: Scope;
}

/**
 * Functions, then markers, of each file in turn.
 * @param glob for functions' names, or with a leading `%` for markers' alone
 * @throws SondeError if nothing matches
 */
export async function* listProbeable(request: ListRequest, glob = "*"): AsyncGenerator<readonly Listed[]> {
  const subjects = await subjectsOf(request);
  let found = false;
  for (const subject of subjects) {
    const listed = listSubject(subject, glob);
    found ||= listed.length > 0;
    if (listed.length > 0) yield listed;
  }
  if (found) return;
  if (glob.startsWith("%")) throw new SondeError(`no marker matches ${glob} in ${subjects[0]?.object.name}`);
  const point = { kind: "function", name: glob, ...(isGlob(glob) && { glob }), at: { kind: "entry" } } as const;
  const binaries = subjects.map(({ binary }) => binary);
  throw missingPoint(binaries, point, subjects.length > 1 ? " or its libraries" : "");
}

/** The names of functions and markers that start in some way. To be quick, it opens no debug information. */
export async function completeNames(prefix: string, request: ListRequest): Promise<string[]> {
  const names = new Set<string>();
  const word = /^\w*/.exec(prefix)![0];
  for (const { binary } of await subjectsOf(request)) {
    for (const { provider, name } of binary.markers) names.add(`%sdt_${provider}:${name}`);
    for (const symbol of word ? binary.symbols.containing(word) : binary.symbols.all()) {
      const could = symbol.name.startsWith(word) || isMangled(symbol.name);
      if (could && isFunctionSymbol(binary, symbol))
        names.add(withoutGenerics(nameOfSymbol(symbol.name, binary.go).name));
    }
  }
  return [...names].filter((name) => name.startsWith(prefix)).sort();
}

async function subjectsOf(request: ListRequest): Promise<Subject[]> {
  const lookup = new Lookup({ ...request, dryRun: true });
  const files = request.scope ? [] : [...lookup.files()];
  return files.length > 0 ? files.map(fileSubject) : [await lookup.subjectOf(request.scope ?? { kind: "kernel" })];
}
