/** Compares a value that gdb shows, as oracle.py writes it, with the one that sonde printed. */

export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };

/** From best to worst. `unshown`: gdb has nothing. `missing`: sonde lacks some of what gdb has. */
const VERDICTS = ["unshown", "same", "missing", "different"] as const;
export type Verdict = (typeof VERDICTS)[number];

function isRecord(value: Json | undefined): value is { [key: string]: Json } {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function worst(verdicts: readonly Verdict[]): Verdict {
  return VERDICTS[Math.max(0, ...verdicts.map((verdict) => VERDICTS.indexOf(verdict)))]!;
}

/** Which 8 KiB page of its heap Go uses depends on how many threads it started. */
const GO_PAGE = /^0xc0000[\da-f]([\da-f])(?=[\da-f]{3}$)/;

/** Both sides replace bytes that are not UTF-8, but not by as many marks. */
function plain(value: Json): string {
  return typeof value === "object"
    ? JSON.stringify(value)
    : `${value}`
        .replace(/^(-?\d+)n$/, "$1")
        .replace(/\ufffd+/g, "?")
        .replace(GO_PAGE, (_, page) => `0xc0…${Number.parseInt(page, 16) & 1}`);
}

export function compare(expected: Json, actual: Json | undefined): Verdict {
  if (isRecord(expected) && expected.$ === "absent") return "unshown";
  if (isRecord(expected) && expected.$ === "pointer") {
    return actual === expected.address ? "same" : compare(expected.to!, actual);
  }
  if (expected === null) return actual === null ? "same" : actual === undefined ? "missing" : "different";
  const gone = actual === null || actual === undefined;
  if (Array.isArray(expected)) {
    if (!gone && (!Array.isArray(actual) || actual.length !== expected.length)) return "different";
    if (expected.length === 0) return gone ? "missing" : "same";
    return worst(expected.map((item, index) => compare(item, gone ? null : (actual as Json[])[index])));
  }
  if (isRecord(expected) && expected.$ !== "float") {
    const verdict = worst(
      Object.entries(expected).map(([key, part]) => compare(part, isRecord(actual) ? actual[key] : null)),
    );
    const otherCase = isRecord(actual) && Object.keys(expected).every((key) => !(key in actual));
    return verdict !== "unshown" && !gone && (!isRecord(actual) || otherCase) ? "different" : verdict;
  }
  if (gone) return "missing";
  if (!isRecord(expected)) return plain(expected) === plain(actual) ? "same" : "different";
  const float = Buffer.from(`${expected.bits}`, "hex").readDoubleBE();
  const shown = Number(plain(actual));
  return shown === float || Math.fround(shown) === float || (Number.isNaN(float) && Number.isNaN(shown))
    ? "same"
    : "different";
}

/** What two runs of gdb agree on: the rest depends on the time, the process id or chance. */
export function steady(first: Json, second: Json | undefined): Json {
  if (Array.isArray(first) && Array.isArray(second) && first.length === second.length) {
    return first.map((item, index) => steady(item, second[index]));
  }
  if (isRecord(first) && isRecord(second) && !first.$ && !second.$) {
    return Object.fromEntries(Object.entries(first).map(([key, part]) => [key, steady(part, second[key])]));
  }
  return JSON.stringify(first) === JSON.stringify(second) ? first : { $: "absent" };
}

/** The innermost part that has the verdict of the whole, by its path. */
export function worstPart(path: string, expected: Json, actual: Json | undefined): [string, Json, Json | undefined] {
  if (isRecord(expected) && expected.$ === "pointer" && typeof actual === "object" && actual !== null)
    return worstPart(path, expected.to!, actual);
  const verdict = compare(expected, actual);
  const hasParts = typeof expected === "object" && typeof actual === "object" && expected && actual;
  for (const [key, part] of hasParts && !("$" in expected) ? Object.entries(expected) : []) {
    const own = (actual as Record<string, Json>)[key];
    if (compare(part, own) === verdict) return worstPart(`${path}.${key}`, part, own);
  }
  return [path, expected, actual];
}
