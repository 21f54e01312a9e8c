// Puts an entry right from its own row: corrects or re-times it, withdraws it, or brings it back.

import { choice, field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { ANALYSERS_VALUES, CVP_LINES, GAS_VALUES, briefWords } from "./entry.js";
import { changes, limitFields, measured, numbers, timeOf, when, whose } from "./fields.js";
import { canWrite, now, state } from "./link.js";
import { CIRCULATIONS, MINUTE_MS, PHASES, SITES, clock, title } from "./words.js";

/** Older rows are no longer worked out again. */
const HORIZON_MS = 24 * 60 * MINUTE_MS;
const CHOICES = {
  phase: ["Phase", PHASES],
  site: ["Site", SITES],
  circulation: ["Circulation", CIRCULATIONS],
  cvp_line: ["CVP line", CVP_LINES],
  what: ["Mark", Object.fromEntries(["clamp_on", "clamp_off", "nirs_baseline"].map((what) => [what, title(what)]))],
};
const TEXTS = { bed: ["Bed", 128], text: ["Note", 2000] };
const AS_IF = "Timers, totals, scores and alerts are worked out again.";

const isOpen = (entry) => canWrite() && entry && now() - Date.parse(entry.time) < HORIZON_MS;
const reasonField = (required) => field(required ? "Reason" : "Reason (optional)", "reason", { required });

export function amendments(bed, entry, words = "Gas") {
  const named = `${words} of ${clock(entry?.time ?? 0)}`;
  return isOpen(entry) && h("div.amend", { key: "amend", role: "group", "aria-label": named },
    entry.type !== "ack" && h("button", { onclick: () => correct(bed, entry) }, "Correct"),
    h("button", { onclick: () => withdraw(bed, entry, words) }, "Withdraw"));
}

/** `successor` is the row that struck the entry out. */
export function restoring(bed, entry, successor) {
  const onclick = () => openForm({
    heading: `Restore the entry of ${clock(entry.time)} for ${whose(bed)}`,
    fields: [reasonField(false)],
    action: "Restore",
    save: ({ reason }, enter) =>
      enter(entry.type, bed.patient, { ...entry.fields, replaces: successor.entry_id, reason }, { time: entry.time }),
  });
  return successor.kind === "withdrawal" && !successor.replaced_by && isOpen(entry) &&
    h("div.amend", { key: "amend" }, h("button", { onclick }, "Restore"));
}

function withdraw(bed, entry, words) {
  openForm({
    heading: `Withdraw the entry of ${clock(entry.time)} from ${whose(bed)}`,
    note: `${words}. ${AS_IF}`,
    fields: [reasonField(entry.type === "gas")],
    action: "Withdraw",
    save: ({ reason }, enter) => enter(entry.type, bed.patient, { withdrawn: true, reason }, { was: entry }),
  });
}

function correct(bed, entry) {
  const { limits, readings, ...said } = entry.fields;
  const values = [...GAS_VALUES, ...ANALYSERS_VALUES.filter((name) => name in said)];
  const names = entry.type === "gas" ? ["site", ...values] : Object.keys(said).filter((name) => said[name] !== "note" || name !== "what");
  openForm({
    heading: `Correct ${briefWords(entry, [])} of ${clock(entry.time)} for ${whose(bed)}`,
    note: AS_IF,
    fields: [
      when("It was", entry.time, ""),
      names.map((name) => control(name, said[name])),
      Object.entries(readings ?? {}).map(([name, value]) => measured(name, { value, required: true })),
      limits && limitFields(bed, limits),
      reasonField(false),
    ],
    action: "Correct",
    save(_, enter, { reason, ...edits }) {
      const { at, ago, ...edited } = changes(edits);
      const fields = structuredClone(entry.fields);
      for (const [name, text] of Object.entries(edited)) {
        const holder = [fields.limits, fields.readings].find((each) => each && name in each) ?? fields;
        holder[name] = name in CHOICES || name in TEXTS ? text : numbers({ [name]: text })[name];
      }
      return enter(entry.type, bed.patient, { ...fields, reason }, { was: entry, time: timeOf({ at, ago }) ?? entry.time });
    },
  });
}

/** What has no control is said again as it was. */
function control(name, value) {
  if (name in CHOICES) return choice(CHOICES[name][0], name, CHOICES[name][1], value, Boolean(value));
  if (name in TEXTS) return field(TEXTS[name][0], name, { value, required: true, maxlength: TEXTS[name][1] });
  return name in state.legend.columns && measured(name, { value });
}
