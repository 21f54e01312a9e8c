// An entry as the page holds it, `{type, id, time, fields}`, and how it reads to a person.

import { state } from "./link.js";
import { CIRCULATIONS, PHASES, SITES, age, dotted, title } from "./words.js";

export const CVP_LINES = { svc: "In the SVC", other: "Elsewhere" };
export const GAS_VALUES = ["ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "hb_g_dl", "lactate_mmol_l", "fio2"];
export const ANALYSERS_VALUES = ["hct_pct", "pn2_mmhg"];

const DETAILS = {
  bed: ["Bed", (name) => name.trim()],
  circulation: ["Circulation", (name) => CIRCULATIONS[name]],
  cvp_line: ["CVP line", (name) => CVP_LINES[name]],
  profile: ["Profile", String],
  sex: ["Sex", String],
  age_days: ["Age", (days) => age(Number(days))],
  limits: ["Limits", limitWords],
};
const DETAILS_TOLD = 2;
const CHANGE = /^(\w+) (.*?)(?: \(was (.*)\))?$/s;
const BETWEEN_CHANGES = /, (?=(?:age_days|bed|bsa_m2|circulation|cvp_line|height_cm|limits|profile|sex|weight_kg) )/;

/** Null for a row that no later entry can name: the monitor's own, or an earlier release's. */
export const entryOf = (row) => (row.entry_id ? { type: row.kind, id: row.entry_id, time: row.time, fields: JSON.parse(row.fields) } : null);

export function gasEntry(gas) {
  const names = ["site", ...GAS_VALUES, ...ANALYSERS_VALUES].filter((name) => name in gas);
  const fields = Object.fromEntries(names.map((name) => [name, gas[name]]));
  return gas.entry_id ? { type: "gas", id: gas.entry_id, time: gas.time, fields } : null;
}

/** Of a row of the audit trail. */
export function entryWords({ kind, what, text, fields }, alerts) {
  if (kind === "phase") return PHASES[what];
  if (kind === "withdrawal") return "Withdrawal of an entry that has not come";
  if (kind === "case") return dotted(title(what), ...text.split(BETWEEN_CHANGES).map(changeWords));
  if (kind === "gas") return dotted(what === "withdrawn" ? "Gas withdrawn" : "Gas", SITES[JSON.parse(fields).site], text);
  if (kind !== "ack") return dotted(title(what), text);
  return dotted(title(alerts.find((alert) => alert.id === what)?.rule ?? "alert"), text ?? "acknowledged");
}

/** Of an entry that has only just been sent. */
export function briefWords({ type, fields }, alerts) {
  const rule = title(alerts.find((alert) => alert.id === fields.alert)?.rule ?? "alert");
  const answer = "pause_min" in fields ? (fields.pause_min ? "paused" : "resumed") : "acknowledged";
  return { phase: PHASES[fields.phase], mark: title(fields.what ?? ""), gas: "Gas", case: detailWords(fields, DETAILS_TOLD) || "Details", ack: `${rule} ${answer}` }[type];
}

export function detailWords(fields, most = Infinity) {
  const given = Object.entries(fields).filter(([name, value]) => value != null && (DETAILS[name] || state.legend.columns[name]));
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
  return given.length <= most && dotted(...given.map(([name, value]) => changeWords(`${name} ${text(value)}`)));
}

/** The trail gives a change of case by its field, as in "weight_kg 3.2 (was 32)". */
function changeWords(change) {
  const [, name, value, old] = CHANGE.exec(change) ?? [];
  const column = state.legend.columns[name];
  if (!DETAILS[name] && !column) return change;
  const [label, words] = DETAILS[name] ?? [column.label, (amount) => `${amount} ${column.unit}`];
  return `${label} ${words(value)}${old ? ` (was ${words(old)})` : ""}`;
}

function limitWords(json) {
  // A bed's name may hold anything, even what looks like the next change.
  if (!/^\{("\w+":[\w.+-]+,?)*\}$/.test(json)) return json;
  const limits = [...json.matchAll(/"(\w+)":([^,}]+)/g)];
  return limits.map(([, rule, limit]) => `${title(rule)} ${limit === "null" ? "as the profile" : Number(limit)}`).join(", ") || "as the profile";
}
