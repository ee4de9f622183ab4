/** Lists the functions and markers of a file, one item for each function of the source. */

import { globMatcher, isGlob } from "../model/glob.ts";
import { addToGroup } from "../model/groups.ts";
import type { Listed } from "../model/listing.ts";
import { instancesMatching, instancesNamed } from "./functions/find.ts";
import { type Instance, isInlined, spotOf } from "./functions/instance.ts";
import { isSplitOff, isThunk, mayBeExact, nameOfDie, nameOfSymbol } from "./functions/names.ts";
import { continuesOuter } from "./functions/ways-in.ts";
import { scopeOf } from "./site-values.ts";
import type { Spot } from "./spot.ts";
import type { Subject } from "./subject.ts";

/** Parameters that the source does not write. */
const HIDDEN = ["this", "__in_chrg", "__vtt_parm"];

export function listSubject(subject: Subject, glob: string): Listed[] {
  const functions = glob.startsWith("%") ? [] : listFunctions(subject, glob);
  const byName = (a: Listed, b: Listed) => (a.name < b.name ? -1 : a.name > b.name ? 1 : 0);
  return [...functions.sort(byName), ...listMarkers(subject, glob).sort(byName)];
}

function listFunctions(subject: Subject, glob: string): Listed[] {
  const { binary, object } = subject;
  const named = isGlob(glob) && !mayBeExact(glob) ? [] : instancesNamed(binary, glob);
  const sources = new Map<string, Instance[]>();
  for (const instance of named.length > 0 ? named : instancesMatching(binary, glob)) {
    const { die, symbol, name, entry } = instance;
    if (symbol && symbol.name !== name && (isSplitOff(symbol.name, binary.go) || isThunk(symbol.name))) continue;
    if ((die && isInlined(die) && continuesOuter(die)) || subject.refusal?.(entry, name, true)) continue;
    // A header's function is described anew in each unit that uses it, and a constructor for each variant.
    const key = die?.declLine ? `${name} ${die.declFile}:${die.declLine}` : `${name} ${entry}`;
    addToGroup(sources, key, instance);
  }
  return [...sources.values()].map((instances) => {
    const body = instances.find(({ die }) => !isInlined(die));
    const instance = body ?? instances[0]!;
    const { die, symbol } = instance;
    const name = instance.name.replaceAll("(anonymous namespace)::", "");
    const spot = spotOf(instance, "entry");
    const { parameters: list } = symbol ? nameOfSymbol(symbol.name, binary.go) : nameOfDie(die!);
    const inlined = instances.filter((one) => isInlined(one.die)).length;
    return {
      type: "function",
      name,
      signature: list && name + list,
      object: object.name,
      address: body?.entry,
      file: spot.file,
      line: spot.line,
      parameters: symbol?.kind === "ifunc" ? undefined : parametersAt(subject, spot),
      inlined: inlined || undefined,
    };
  });
}

function listMarkers(subject: Subject, glob: string): Listed[] {
  const matches = globMatcher(glob);
  const listed = new Map<string, Listed>();
  for (const marker of subject.binary.markers) {
    const { address } = marker;
    const name = `%sdt_${marker.provider}:${marker.name}`;
    if (listed.has(name) || ![name, name.slice(1), marker.name].some(matches)) continue;
    const parameters = parametersAt(subject, { kind: "point", address, marker });
    listed.set(name, { type: "marker", name, object: subject.object.name, address, parameters });
  }
  return [...listed.values()];
}

function parametersAt(subject: Subject, spot: Spot): Listed["parameters"] {
  const scope = scopeOf(subject, spot);
  const parameters = scope.undescribed
    ? undefined
    : scope.variables().filter(({ name, parameter }) => parameter && !HIDDEN.includes(name));
  return parameters?.map(({ name, type, operand }) => ({ name, type: (type?.() ?? operand().type).name }));
}
