/** The code timeline: the steps of each probe's life, with the instructions before and after. */
import { formatAddress } from "../model/address.ts";
import { type Instruction, placeText } from "../model/code.ts";
import type { ReportCode } from "../model/report.ts";
import { formatDuration, plural } from "../model/units.ts";
import { element, numberCell, section, table } from "./dom.ts";

const OPEN_AT_FIRST = 1;

function listing(instructions: readonly Instruction[], kind: "old" | "new"): HTMLElement {
  const lines = instructions.map(({ address, bytes, text }) =>
    element("div", { title: formatAddress(address) }, element("span", { class: "bytes", title: bytes }, bytes), text),
  );
  return element("td", {}, element("div", { class: `listing ${kind}`, tabindex: "-1" }, ...lines));
}

function steps(changes: ReportCode["probes"][number]["changes"]): HTMLElement {
  const lines = changes.map((change) =>
    element(
      "tr",
      {},
      numberCell(`+${formatDuration(change.time - changes[0]!.time)}`),
      element(
        "td",
        {},
        element("strong", {}, change.step),
        change.gap !== undefined && element("p", { class: "warning" }, `gap: expected ${change.gap}`),
      ),
      element("td", { title: formatAddress(change.address) }, placeText(change)),
      listing(change.oldCode, "old"),
      listing(change.newCode, "new"),
    ),
  );
  return element(
    "div",
    { class: "wide" },
    table([">time", "step", "where", "before", "after"], element("tbody", {}, ...lines)),
  );
}

export function code({ probes, moreProbes, hooks, unrelated }: ReportCode): HTMLElement {
  const lives = probes.map(({ place, changes }, index) => {
    const chips = changes.map((change) => element("span", { class: "step" }, change.step));
    const life = element("details", {}, element("summary", {}, element("code", {}, placeText(place)), ...chips));
    life.addEventListener("toggle", () => life.append(steps(changes)), { once: true });
    life.open = index < OPEN_AT_FIRST;
    return life;
  });
  const left = [
    moreProbes > 0 && plural(moreProbes, "further probe"),
    hooks > 0 && `${plural(hooks, "hook")} by which sonde follows the program`,
    unrelated > 0 && plural(unrelated, "unrelated change"),
  ].filter(Boolean);
  return section(
    "code",
    "Code",
    [left.length > 0 && element("span", { class: "note" }, `Not shown: ${left.join(", ")}.`)],
    element("div", { class: "lives" }, ...lives),
  );
}
