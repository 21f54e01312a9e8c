// The HL7 and FHIR codes whose values reach no signal, for whoever looks after the feeds.

import { h } from "./dom.js";
import { changed, request, state } from "./link.js";
import { cells, table } from "./parts.js";
import { clock } from "./words.js";

const ASK_EVERY_MS = 15_000;
const HEADINGS = ["Source", "Code", "Label", "Why", "Values", "Example", "Last"];

let codes = [];
let askedAt = -Infinity;

export function skippedCodes() {
  if (state.ward.kind !== "live") return null;
  if (state.connected && performance.now() - askedAt > ASK_EVERY_MS) {
    askedAt = performance.now();
    request("skipped").then((answer) => ((codes = answer), changed()), () => {});
  }
  const row = ({ source, code, label, why, count, example, last_ms }) =>
    h("tr", cells(source, code, label, why, count, example, clock(last_ms)));
  return codes.length > 0 && h("details.departed", { key: "skipped", "data-panel": "skipped" },
    h("summary", `Feed codes that are not used (${codes.length})`),
    table(HEADINGS, codes.map(row)));
}
