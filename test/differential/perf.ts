/** How many of the same values perf reads. It only prints its definitions, and sonde fetches what they say. */
import { formatAddress } from "../../src/model/address.ts";
import { openBinary } from "../../src/target/binaries.ts";
import { run } from "../support/run.ts";
import { compare, type Verdict } from "./compare.ts";
import { type Finding, firstHits, type Subject } from "./measure.ts";

function fetchArguments({ folder, object }: Subject, address: number): string {
  const symbol = openBinary(object).symbols.covering(address);
  const points = [formatAddress(address), ...(symbol ? [`${symbol.name}+${address - symbol.address}`] : [])];
  for (const point of points) {
    const { stdout } = run(folder, [
      "perf",
      "--buildid-dir",
      folder,
      "probe",
      "--no-demangle",
      "-x",
      object,
      "-D",
      `at=${point} $vars`,
    ]);
    // The kernel refuses a symbol in a probe on a file.
    const words = stdout
      .split("\n")[0]!
      .split(" ")
      .filter((word) => /^\w+=[^@]+$/.test(word));
    if (words.length > 0)
      return words
        .filter((word, index) => words.findIndex((one) => one.split("=")[0] === word.split("=")[0]) === index)
        .join(" ");
  }
  return "";
}

/** A scalar counts as right whatever base it is shown in, and text if its address is. */
function judge({ gdb }: Finding, shown: unknown): Verdict {
  if (shown === undefined || shown === null) return "missing";
  const number = BigInt(`${shown}`.replace(/n$/, ""));
  const spellings = [`${number}`, `0x${BigInt.asUintN(64, number).toString(16)}`, number !== 0n];
  if (spellings.some((spelling) => compare(gdb, spelling) === "same")) return "same";
  return typeof gdb === "string" && /^(-?\d+|0x\w+)$/.test(gdb) ? "different" : "missing";
}

export function perfVerdicts(subject: Subject, findings: readonly Finding[]): Verdict[] {
  const addresses = [...new Set(findings.map(({ address }) => address))];
  const hits = firstHits(
    subject,
    new Map(addresses.map((address) => [address, fetchArguments(subject, address)])),
    "kernel",
  );
  return findings.map((finding) => judge(finding, hits.get(finding.address)?.values[finding.name]));
}
