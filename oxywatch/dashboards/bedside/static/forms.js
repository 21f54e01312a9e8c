// What can be entered at the bedside. Each becomes an event with its author.

import { choice, field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { CVP_LINES, GAS_VALUES, entryOf } from "./entry.js";
import { amount, changes, limitFields, measured, numbers, numeric, timeOf, unlessOvertaken, when, whose } from "./fields.js";
import { state } from "./link.js";
import { newId } from "./sending.js";
import { CIRCULATIONS, PHASES, SITES, clock, number } from "./words.js";

const READINGS = ["glenn_mmhg", "atrial_mmhg", "spo2_pct", "map_mmhg", "hr_bpm"];
const DAYS_IN = { days: 1, months: 30.4375, years: 365.25 };
const OWN_LIMITS = [
  "spo2_low", "spo2_high", "hr_low", "hr_high", "map_low", "map_high", "bypass_map_low", "cvp_high", "svo2_low",
  "nirs_low", "glenn_pressure_high", "lactate_high",
];

export function setAuthor() {
  openForm({ heading: "Who is entering data?", action: "Save", save: () => {} });
}

export function admit() {
  const required = true;
  const heard = state.ward.order.filter((patient) => !["bed", "weight_kg"].every((name) => name in state.beds.get(patient).case));
  openForm({
    heading: "Admit a patient",
    note: "Use the pseudonym that the devices send, never a name or a record number. What they have already sent is kept.",
    fields: [
      field("Pseudonym", "patient", { required, list: "heard" }),
      h("datalist", { id: "heard" }, heard.map((value) => h("option", { value }))),
      field("Bed", "bed", { required }),
      amount("Age", "age", { required }),
      choice("Age in", "unit", { days: "days", months: "months", years: "years" }),
      measured("weight_kg", { required }),
      measured("height_cm", { required }),
      choice("Circulation", "circulation", CIRCULATIONS),
    ],
    action: "Admit",
    save({ patient, bed, circulation, age, unit, ...size }, enter) {
      const fields = { bed, circulation, age_days: numeric(age) * DAYS_IN[unit], ...numbers(size) };
      return enter("case", patient, fields, { admits: true });
    },
  });
}

export function correctWeight(bed) {
  const shown = ["bsa_m2", "ci_l_min_m2", "do2i"]
    .map((name) => ({ ...state.legend.columns[name], value: bed.values[name]?.[0] }))
    .filter(({ value }) => value !== undefined)
    .map(({ label, value, decimals }) => `${label} ${number(value, decimals)}`);
  const showed = shown.length ? ` (the screen showed ${shown.join(", ")})` : "";
  const { weight_kg, height_cm, age_days, circulation } = bed.case;
  const checked = unlessOvertaken(bed);
  openForm({
    heading: `Correct the details of ${whose(bed)}`,
    note: "They apply from the start of the stay. BSA, indexed values, demand and deficit are worked out again for the last 24 hours.",
    fields: [
      measured("weight_kg", { value: weight_kg, required: true }),
      measured("height_cm", { value: height_cm, required: height_cm !== undefined }),
      amount("Age at admission (days)", "age_days", { value: age_days && Math.floor(age_days), required: age_days !== undefined }),
      choice("Circulation", "circulation", CIRCULATIONS, circulation, false),
      field("Reason", "reason", { required: true }),
    ],
    action: "Correct",
    save(_, enter, { reason, ...edits }) {
      const { circulation: corrected, ...size } = changes(edits);
      return enter("case", bed.patient, checked({ ...numbers(size), circulation: corrected, reason: reason + showed, corrects: true }));
    },
  });
}

export function amendCase(bed) {
  const own = JSON.parse(bed.case.limits ?? "{}");
  const checked = unlessOvertaken(bed);
  openForm({
    heading: `Bed and limits of ${whose(bed)}`,
    note: "Only what you change is saved. An empty limit is the profile's.",
    fields: [
      field("Bed", "bed", { value: bed.case.bed, required: "bed" in bed.case }),
      choice("Circulation", "circulation", CIRCULATIONS, bed.case.circulation, false),
      choice("CVP line (in the SVC, it gives Glenn pressure)", "cvp_line", CVP_LINES, bed.case.cvp_line, false),
      choice("Changes apply", "since", { now: "From now", start: "From the start of the stay" }, "now"),
      limitFields(bed, Object.fromEntries(OWN_LIMITS.map((rule) => [rule, own[rule]]))),
    ],
    action: "Save",
    save(_, enter, { since, ...edits }) {
      const { bed: place, circulation, cvp_line, ...given } = changes(edits);
      const limits = Object.keys(given).length ? numbers(given) : undefined;
      return enter("case", bed.patient, checked({ bed: place, circulation, cvp_line, limits, corrects: since && true }));
    },
  });
}

export function enterGas(bed) {
  const sample = `page-${newId()}`;
  openForm({
    heading: `Blood gas of ${whose(bed)}`,
    fields: [choice("Site", "site", SITES), GAS_VALUES.map((name) => measured(name)), when("Drawn")],
    action: "Save gas",
    save: ({ site, at, ago, ...given }, enter) =>
      enter("gas", bed.patient, { site, sample, ...numbers(given) }, { time: timeOf({ at, ago }) }),
  });
}

export function enterReadings(bed, gas) {
  openForm({
    heading: `Readings of ${whose(bed)} at ${clock(gas.time)}`,
    note: "Give them as they stood at the draw. They replace any others for this gas alone, and raise no alert.",
    fields: READINGS.map((name) => measured(name)),
    action: "Save readings",
    save: (values, enter) => enter("mark", bed.patient, { what: "note", readings: numbers(changes(values)) }, { time: gas.time }),
  });
}

export function setCirculation(bed, gas) {
  openForm({
    heading: `Circulation of ${whose(bed)}`,
    note: `It applies from ${clock(gas.time)}, when the gas was drawn. The gas is scored again.`,
    fields: [choice("Circulation", "circulation", CIRCULATIONS, bed.case.circulation)],
    action: "Save",
    save: (fields, enter) => enter("case", bed.patient, fields, { time: gas.time }),
  });
}

export function setCvpLine(bed) {
  openForm({
    heading: `CVP line of ${whose(bed)}`,
    note: "In the SVC, it gives Glenn pressure. Gases since it was placed are scored again.",
    fields: [choice("CVP line", "cvp_line", CVP_LINES, bed.case.cvp_line), when("Placed", null, "For the whole stay")],
    action: "Save",
    save({ cvp_line, ...placed }, enter) {
      const time = timeOf(placed);
      return enter("case", bed.patient, { cvp_line, corrects: !time }, { time });
    },
  });
}

export function declareEarlier(bed, events) {
  const { discharged, ...phases } = PHASES;
  const last = events.findLast((event) => event.kind === "phase" && !event.replaced_by);
  openForm({
    heading: `Declare a phase late for ${whose(bed)}`,
    note: "Timers and deficit are worked out again. Alerts already raised stay in the record.",
    fields: [when("It began"), choice("Phase", "phase", phases)],
    action: "Declare",
    save({ phase, ...began }, enter) {
      const time = timeOf(began);
      const tappedLate = last?.what === phase && time < Date.parse(last.time);
      return enter("phase", bed.patient, { phase }, { time, was: tappedLate ? entryOf(last) : null });
    },
  });
}

export function addNote(bed) {
  openForm({
    heading: `Note on ${whose(bed)}`,
    fields: [field("Note", "text", { required: true, maxlength: 2000 })],
    action: "Save note",
    save: ({ text }, enter) => enter("mark", bed.patient, { what: "note", text }),
  });
}

export function discharge(bed) {
  openForm({
    heading: `Discharge ${whose(bed)}?`,
    note: "Alerts stop once the monitors stop sending. Declaring a phase brings the bed back.",
    action: "Discharge",
    save: (_, enter) => enter("phase", bed.patient, { phase: "discharged" }),
  });
}
