// The written record of a stay: handover, gases, past alerts and the audit trail.

import { amendments, restoring } from "./amending.js";
import { lastGas } from "./balance.js";
import { h } from "./dom.js";
import { entryOf, entryWords, gasEntry } from "./entry.js";
import { now, state } from "./link.js";
import { MARKS, caseFacts, cells, labelOf, panel, plain, table } from "./parts.js";
import { SITES, ago, capital, dotted, duration, moment, number, title } from "./words.js";

const ROWS_SHOWN = 50;
export const TIMERS = ["bypass_min", "clamp_min", "arrest_min", "cerebral_min"];
const RUN_COLUMNS = [...TIMERS, "weaning_min", "deficit_min", "assessed_min", "deficit_area"];
const GAS_COLUMNS = [
  "ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "hb_g_dl", "lactate_mmol_l", "fio2", "pf_ratio_mmhg", "oi", "osi",
  "shunt_pct", "predicted_so2_pct", "gap_pct",
];

const figure = (row, name) => number(row[name], state.legend.columns[name].decimals);
const withUnit = (name) => `${labelOf(name)} (${state.legend.columns[name].unit})`;
const newest = (rows) => rows.slice(-ROWS_SHOWN).reverse();
const shownOf = (rows) => rows.length > ROWS_SHOWN && h("small", `The last ${ROWS_SHOWN} of ${rows.length}.`);

export function pumpRuns({ pump_runs: runs }) {
  if (!runs.length) return h("p.abstention", "No pump run is on record.");
  const sum = (name) => runs.reduce((total, run) => total + (run[name] ?? 0), 0);
  const several = runs.length > 1;
  const row = (label, values, total) => h("tr", cells(label, ...[...values, ...(several ? [total] : [])].map((v) => number(v))));
  const nadirs = runs.map((run) => run.nadir_do2i);
  const known = nadirs.filter((value) => value != null);
  return table(
    ["", ...runs.map((run) => `Run ${run.pump_run}, ${moment(run.time, now())}`), ...(several ? ["All"] : [])],
    [
      RUN_COLUMNS.map((name) => row(withUnit(name), runs.map((run) => run[name]), sum(name))),
      row("Lowest DO2i", nadirs, known.length ? Math.min(...known) : null),
    ]);
}

export function handover(bed, stay) {
  const standing = stay.gases.filter((gas) => gas.status === "reported");
  const gas = standing.findLast((each) => each.site === "arterial") ?? standing.at(-1);
  const lactates = standing.filter((each) => "lactate_mmol_l" in each);
  const last = lactates.at(-1);
  const limits = Object.entries(JSON.parse(bed.case.limits ?? "{}"));
  const open = bed.alerts.filter((alert) => !alert.end);
  const standingAlert = (alert) =>
    h("p", h("b", `${MARKS[alert.priority]} ${title(alert.rule)}`), ` since ${moment(alert.start, now())}. `, h("small", plain(alert.message)));
  const high = [...new Set(stay.alerts.filter((alert) => alert.priority === "high" && alert.end && !alert.superseded_by && !alert.retracted).map((alert) => title(alert.rule)))];
  const values = (each) => GAS_COLUMNS.filter((name) => name in each).map((name) => `${labelOf(name)} ${figure(each, name)}`);
  const facts = {
    Patient: caseFacts(bed),
    "Alerts now": open.length ? open.map(standingAlert) : "None",
    "Last gas": gas ? dotted(`${SITES[gas.site] ?? "Site unknown"}, ${ago(gas.time, now())}`, ...values(gas)) : "None",
    "Venous gas": lastGas(stay),
    Lactate: last
      ? `${number(last.lactate_mmol_l, 1)} mmol/L, ${ago(last.time, now())}; peak ${number(Math.max(...lactates.map((each) => each.lactate_mmol_l)), 1)}`
      : "Not measured",
    "Past high alerts": high.join(", ") || "None",
    Limits: dotted(`Profile ${bed.case.profile ?? "default"}`, ...limits.map(([rule, limit]) => `${title(rule)} ${limit}`)),
  };
  return panel("handover", "Handover",
    h("dl.facts", Object.entries(facts).map(([label, text]) => [h("dt", label), h("dd", text)])),
    pumpRuns(stay));
}

export function record(bed, stay) {
  return h("div.record", { key: "record" }, gases(bed, stay), episodes(stay), audit(bed, stay), refusals(stay));
}

function refusals({ rejected }) {
  const row = ({ received, source, reason }) => h("tr", cells(received ? moment(received, now()) : "", plain(reason), source));
  return rejected.length > 0 && panel("rejected", "Refused input", table(["Received", "Reason", "Source"], newest(rejected).map(row)));
}

/** A venous gas is also issued again when what was predicted for it, or its pair, changes. */
const isCorrected = (gas) => gas.revision > 1 && gas.status !== "withdrawn" && !("predicted_so2_pct" in gas || "gap_pct" in gas);

function gases(bed, stay) {
  const scores = new Map(stay.vq.map((score) => [`${score.time} ${score.sample}`, score]));
  const scored = (gas) => ({ ...(gas.site === "arterial" && scores.get(`${gas.time} ${gas.sample}`)), ...gas });
  // A gas that was re-timed leaves a withdrawn row at its old time, of which Entries tells.
  const byStatus = [...stay.gases].sort((a, b) => (a.status === "reported") - (b.status === "reported"));
  const own = new Map(byStatus.map((gas) => [gas.entry_id, gas]));
  const shown = newest(stay.gases.filter((gas) => !gas.entry_id || own.get(gas.entry_id) === gas)).map(scored);
  const columns = GAS_COLUMNS.filter((name) => shown.some((gas) => name in gas));
  const replacing = new Set(stay.events.filter((event) => event.replaces).map((event) => event.entry_id));
  const row = (gas) => {
    const withdrawn = gas.status === "withdrawn";
    const remark = gas.site !== "arterial" && gas.reason && h("small", capital(plain(gas.reason)));
    return h("tr", { key: `${gas.time} ${gas.index}`, class: withdrawn && "withdrawn" }, cells(
      moment(gas.time, now()),
      dotted(moment(gas.received, now()), gas.by, (isCorrected(gas) || replacing.has(gas.entry_id)) && !withdrawn && "corrected"),
      SITES[gas.site] ?? "Unknown",
      ...columns.map((name) => (name in gas ? figure(gas, name) : "")),
      withdrawn ? capital(gas.reason ?? "withdrawn") : [amendments(bed, gasEntry(gas)), remark]));
  };
  return panel("gases", "Blood gases",
    table(["Drawn", "Reported", "Site", ...columns.map((name) => (name === "shunt_pct" ? withUnit(name) : labelOf(name))), ""], shown.map(row)),
    shownOf(stay.gases));
}

function episodes({ alerts }) {
  const row = (alert) => h("tr", { class: alert.retracted && "struck" }, cells(
    moment(alert.start, now()),
    [h("span", `${MARKS[alert.priority]} ${title(alert.rule)}`), alert.retracted && h("small", `Retracted at ${moment(alert.retracted, now())}: an entry was put right`)],
    alert.end ? duration(Date.parse(alert.end) - Date.parse(alert.start)) : "Ongoing",
    alert.acknowledged_by ?? ""));
  return panel("episodes", "Alerts", table(["Raised", "Alert", "Lasted", "Acknowledged by"], newest(alerts).map(row)), shownOf(alerts));
}

/** A withdrawal has no row of its own: the entry that it struck out tells of it. */
function audit(bed, { events, alerts }) {
  const byId = new Map(events.map((event) => [event.entry_id, event]));
  const entries = events.filter((event) => event.kind !== "withdrawal" || !byId.has(event.replaces));
  const row = (event) => {
    const successor = event.replaced_by && byId.get(event.replaced_by);
    // A gas is put right from its row among the gases.
    const open = !event.replaced_by && !["gas", "withdrawal"].includes(event.kind);
    return h("tr", { key: `${event.time} ${event.index}`, class: successor && "struck" }, cells(
      moment(event.time, now()),
      [h("span", dotted(entryWords(event, alerts), event.reason)), successor && h("small", fate(successor))],
      event.by ?? "",
      open ? amendments(bed, entryOf(event), entryWords(event, alerts)) : successor && restoring(bed, entryOf(event), successor)));
  };
  return panel("audit", "Entries", table(["Time", "Entry", "By", ""], newest(entries).map(row)), shownOf(entries));
}

function fate({ kind, by, received, reason }) {
  const withdrawn = kind === "withdrawal";
  return dotted(`${withdrawn ? "Withdrawn" : "Corrected"} at ${moment(received, now())}`, by, withdrawn && reason);
}
