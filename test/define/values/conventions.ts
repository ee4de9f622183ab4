/** Parameters at entry and return, and results, of functions with random signatures. */
import { isDeepStrictEqual } from "node:util";
import { expect, test } from "vitest";
import { OPTIMISED_OUT } from "../../../src/define/values/operand.ts";
import type { Json } from "../../differential/compare.ts";
import { needs } from "../../support/needs.ts";
import { Random } from "../../support/random.ts";
import { scratch, shell } from "../../support/run.ts";
import { RUSTC } from "../../support/rustc.ts";
import { DIALECTS, GROUP, signatures } from "./signatures.ts";
import { ENGINES, needsEngine, viewed } from "./trace.ts";

export type Build = readonly [extension: keyof typeof DIALECTS, command: string];

/** BPF cannot read floating-point registers. */
function withoutFloats(expected: Json, path: string, absent: Record<string, string>): Json {
  if (absent[path]?.includes("floating-point register")) return null;
  if (typeof expected !== "object" || expected === null || Array.isArray(expected)) return expected;
  return Object.fromEntries(
    Object.entries(expected).map(([key, part]) => [key, withoutFloats(part, path ? `${path}.${key}` : key, absent)]),
  );
}

export function testConventions(builds: readonly Build[], groups: number): void {
  test.for(builds)("random signatures: %s, %s", ([extension, command], context) => {
    needs(context, command.split(" ")[0]!);
    const { source, calls } = signatures(DIALECTS[extension], groups * GROUP, new Random());
    const folder = scratch({ [`prog.${extension}`]: source });
    shell(folder, `${command.replace(/^rustc/, RUSTC)} -o prog prog.${extension}`);
    const prefix = { c: "", cc: "", rs: "prog::", go: "main." }[extension];
    const expected = calls.flatMap(({ parameters, result }) => [parameters, { ...parameters, $retval: result }]);
    for (const engine of extension === "go" ? ["kernel"] : ENGINES) {
      needsEngine(context, engine);
      const hits = Array.from({ length: groups }, (_, group) => `${prefix}call${group}_*`).flatMap((point) => {
        const probes = [`in=${point} $params`, `out=${point}%return $params $retval`];
        return viewed(folder, ["trace", "--engine", engine, "-x", "prog", ...probes, "--", "./prog"]);
      });
      expect(hits).toHaveLength(expected.length);
      const faults = hits.flatMap(({ function: name, event, values, absent = {} }, index) =>
        Object.entries(withoutFloats(expected[index]!, "", engine === "kernel" ? absent : {})!)
          .filter(([key, value]) => !isDeepStrictEqual(values[key], value))
          .map(([key, value]) => {
            const reason = Object.entries(absent).find(([path]) => path.startsWith(key))?.[1] ?? "WRONG";
            return `${engine} ${event} ${name} ${key} is ${JSON.stringify(value)}, not ${JSON.stringify(values[key])}: ${reason}`;
          }),
      );
      // Only its debug information says where Rust has a parameter, and older releases leave a few out.
      const excused = faults.filter((fault) => extension === "rs" && fault.endsWith(`not null: ${OPTIMISED_OUT}`));
      expect(faults.filter((fault) => !excused.includes(fault)).join("\n")).toBe("");
      expect(excused.length).toBeLessThanOrEqual(hits.length / 10);
    }
  });
}
