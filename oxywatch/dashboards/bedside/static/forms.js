// What can be entered at the bedside. Each becomes an event with its author.

import { choice, enter, field, openForm } from "./dialog.js";
import { now, state } from "./link.js";
import { CIRCULATIONS, MINUTE_MS, PHASES, SITES, bedName, clock, number, title } from "./words.js";

const GAS_VALUES = ["ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "hb_g_dl", "lactate_mmol_l"];
const READINGS = ["glenn_mmhg", "atrial_mmhg", "spo2_pct", "map_mmhg", "hr_bpm"];
const ROOM_AIR_PCT = 21; // a smaller number may be a flow in litres
const DAYS_IN = { days: 1, months: 30.4375, years: 365.25 };
const CVP_LINES = { svc: "In the SVC", other: "Elsewhere" };
const OWN_LIMITS = [
  "spo2_low", "spo2_high", "svo2_low", "hr_low", "hr_high", "map_low", "map_high", "bypass_map_low", "cvp_high",
  "nirs_low", "glenn_pressure_high", "lactate_high",
];

// Text, not a number input, which would drop a mistyped value without a word.
const amount = (label, name, more) =>
  field(label, name, { inputmode: "decimal", pattern: "\\d+([.,]\\d+)?|[.,]\\d+", title: "A number", ...more });
const numeric = (text) => Number(text.replace(",", "."));
const numbers = (values) => Object.fromEntries(Object.entries(values).map(([k, v]) => [k, numeric(v)]));
const whose = (bed) => `${bedName(bed)} (${bed.patient})`;

function measured(name, more) {
  const { label, unit } = state.legend.columns[name];
  return amount(unit ? `${label} (${unit})` : label, name, more);
}

const minutesAgo = (label) => amount(`${label}, minutes ago`, "ago", { placeholder: "0" });
const timeOf = (ago) => (ago ? { time: new Date(now() - numeric(ago) * MINUTE_MS) } : {});

export function setAuthor() {
  openForm({ heading: "Who is entering data?", action: "Save", save: () => {} });
}

export function admit() {
  const required = true;
  openForm({
    heading: "Admit a patient",
    note: "Use the pseudonym that the devices send, never a name or a record number.",
    fields: [
      field("Pseudonym", "patient", { required }),
      field("Bed", "bed", { required }),
      amount("Age", "age", { required }),
      choice("Age in", "unit", { days: "days", months: "months", years: "years" }),
      measured("weight_kg", { required }),
      measured("height_cm", { required }),
      choice("Circulation", "circulation", CIRCULATIONS),
    ],
    action: "Admit",
    save({ patient, bed, circulation, age, unit, ...size }, confirmed) {
      const fields = { bed, circulation, age_days: numeric(age) * DAYS_IN[unit], ...numbers(size) };
      return enter("case", patient, fields, { admits: true, confirmed });
    },
  });
}

export function correctWeight(bed) {
  const shown = ["bsa_m2", "ci_l_min_m2", "do2i"]
    .map((name) => ({ ...state.legend.columns[name], value: bed.values[name]?.[0] }))
    .filter(({ value }) => value !== undefined)
    .map(({ label, value, decimals }) => `${label} ${number(value, decimals)}`);
  const showed = shown.length ? ` (the screen showed ${shown.join(", ")})` : "";
  openForm({
    heading: `Correct the size of ${whose(bed)}`,
    note: "BSA, indexed values, demand and deficit are worked out again for the last 24 hours.",
    fields: [
      measured("weight_kg", { value: bed.case.weight_kg, required: true }),
      measured("height_cm", { value: bed.case.height_cm }),
      amount("Age at admission (days)", "age_days", { value: bed.case.age_days }),
      field("Reason", "reason", { required: true }),
    ],
    action: "Correct",
    save: ({ reason, ...size }, confirmed) =>
      enter("case", bed.patient, { ...numbers(size), reason: reason + showed, corrects: true }, { confirmed }),
  });
}

export function amendCase(bed) {
  const own = JSON.parse(bed.case.limits ?? "{}");
  openForm({
    heading: `Bed and limits of ${whose(bed)}`,
    note: "These apply from now. An empty limit is the profile's.",
    fields: [
      field("Bed", "bed", { value: bed.case.bed }),
      choice("Circulation", "circulation", CIRCULATIONS, bed.case.circulation, false),
      choice("CVP line (in the SVC, it gives Glenn pressure)", "cvp_line", CVP_LINES, bed.case.cvp_line, false),
      OWN_LIMITS.map((rule) => amount(title(rule), rule, { value: own[rule] })),
    ],
    action: "Save",
    save({ bed: place, circulation, cvp_line, ...given }) {
      const cleared = OWN_LIMITS.filter((rule) => rule in own).map((rule) => [rule, null]);
      const limits = { ...Object.fromEntries(cleared), ...numbers(given) };
      return enter("case", bed.patient, { bed: place, circulation, cvp_line, limits });
    },
  });
}

export function enterGas(bed) {
  // Fixed now, so that saving again after a lost answer gives the same gas, not a second one.
  const sample = `page-${now()}`;
  openForm({
    heading: `Blood gas of ${whose(bed)}`,
    fields: [
      choice("Site", "site", SITES),
      minutesAgo("Drawn"),
      GAS_VALUES.map((name) => measured(name)),
      amount("FiO2 (0.21 to 1, or %)", "fio2"),
    ],
    action: "Save gas",
    save({ site, ago, ...given }, confirmed) {
      const values = numbers(given);
      if (values.fio2 >= ROOM_AIR_PCT && values.fio2 <= 100) values.fio2 /= 100;
      return enter("gas", bed.patient, { site, sample, ...values }, { ...timeOf(ago), confirmed });
    },
  });
}

export function enterReadings(bed, gas) {
  openForm({
    heading: `Readings of ${whose(bed)} at ${clock(gas.time)}`,
    note: "Give them as they stood at the draw. They replace any others for this gas alone, and raise no alert.",
    fields: READINGS.map((name) => measured(name)),
    action: "Save readings",
    save: (values) => enter("mark", bed.patient, { what: "note", readings: numbers(values) }, { time: gas.time }),
  });
}

export function setCirculation(bed, gas) {
  openForm({
    heading: `Circulation of ${whose(bed)}`,
    note: `It applies from ${clock(gas.time)}, when the gas was drawn. The gas is scored again.`,
    fields: [choice("Circulation", "circulation", CIRCULATIONS, bed.case.circulation)],
    action: "Save",
    save: (fields) => enter("case", bed.patient, fields, { time: gas.time }),
  });
}

export function setCvpLine(bed) {
  openForm({
    heading: `CVP line of ${whose(bed)}`,
    note: "In the SVC, it gives Glenn pressure. Gases since it was placed are scored again.",
    fields: [
      choice("CVP line", "cvp_line", CVP_LINES, bed.case.cvp_line),
      amount("Placed, minutes ago", "ago", { placeholder: "For the whole stay" }),
    ],
    action: "Save",
    save: ({ cvp_line, ago }) => enter("case", bed.patient, { cvp_line, corrects: !ago }, timeOf(ago)),
  });
}

export function withdrawGas(bed, gas) {
  openForm({
    heading: `Withdraw the gas of ${clock(gas.time)} from ${whose(bed)}`,
    note: "Its scores are withdrawn with it.",
    fields: [field("Reason", "reason", { required: true })],
    action: "Withdraw",
    save: ({ reason }) =>
      enter("gas", bed.patient, { sample: gas.sample, site: gas.site, withdrawn: true, reason }, { time: gas.time }),
  });
}

export function declareEarlier(bed) {
  const { discharged, ...phases } = PHASES;
  openForm({
    heading: `Declare a phase late for ${whose(bed)}`,
    note: "Timers and deficit are worked out again. Alerts already raised stay in the record.",
    fields: [choice("Phase", "phase", phases), minutesAgo("It began")],
    action: "Declare",
    save: ({ phase, ago }) => enter("phase", bed.patient, { phase }, timeOf(ago)),
  });
}

export function addNote(bed) {
  openForm({
    heading: `Note on ${whose(bed)}`,
    fields: [field("Note", "text", { required: true, maxlength: 2000 })],
    action: "Save note",
    save: ({ text }) => enter("mark", bed.patient, { what: "note", text }),
  });
}

export function discharge(bed) {
  openForm({
    heading: `Discharge ${whose(bed)}?`,
    note: "Alerts stop once the monitors stop sending. Declaring a phase brings the bed back.",
    action: "Discharge",
    save: () => enter("phase", bed.patient, { phase: "discharged" }),
  });
}
