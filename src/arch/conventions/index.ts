/** Chooses the calling convention of a function. */
import type { Machine } from "../../binary/elf/types.ts";
import { aapcs64 } from "./aapcs64.ts";
import type { Convention } from "./convention.ts";
import { elfv2 } from "./elfv2.ts";
import { goConvention } from "./go.ts";
import { rust } from "./rust.ts";
import { sysv } from "./sysv.ts";

export function conventionOf(machine: Machine, language: string | undefined): Convention | undefined {
  if (language === "go") return goConvention(machine);
  if (language === "rust") return machine === "x86-64" ? rust : undefined;
  return { "x86-64": sysv, arm64: aapcs64, ppc64le: elfv2 }[machine];
}
