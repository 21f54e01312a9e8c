// The ward: every bed, the most urgent first.

import { balanceCard, balanceOrigin } from "./balance.js";
import { h } from "./dom.js";
import { glennLine } from "./glenn.js";
import { current, isLive, now, state } from "./link.js";
import { address, alertRow, caseFacts, gasModels, onPump, supplyIsJudged, tile } from "./parts.js";
import {
  MINUTE_MS, PHASES, ago, bedName, capital, counted, dotted, duration, moment, number,
} from "./words.js";

const TREND_MS = 60 * MINUTE_MS;
const ALERTS_SHOWN = 2;
const BEDS_SHOWN = 200;
const DEPARTED_SHOWN = 50;
const STILL_MS = 2000;

let order = [];
let touchedAt = 0;
addEventListener("pointerdown", () => (touchedAt = Date.now()));

export function wardScreen() {
  const { order: ranked, departed, health, kind } = state.ward;
  // Beds keep still after a tap, so that a second one cannot land on another patient.
  const kept = Date.now() - touchedAt < STILL_MS ? order.filter((patient) => ranked.includes(patient)) : [];
  order = [...new Set([...kept, ...ranked])];
  const beds = order.slice(0, BEDS_SHOWN).map((patient) => state.beds.get(patient));
  const places = beds.map((bed) => bed.case.bed);
  const shared = (bed) => bed.case.bed && places.indexOf(bed.case.bed) !== places.lastIndexOf(bed.case.bed);
  const hint = kind === "live" ? "A bed appears once it is admitted, or its first minute of data closes." : "";
  return [
    beds.length
      ? h("div.ward", { key: "ward" }, beds.map((bed) => card(bed, shared(bed))))
      : h("p.empty", health.state === "starting" ? "Starting…" : `No patients. ${hint}`),
    order.length > BEDS_SHOWN && h("p.empty", `Not shown: ${counted(order.length - BEDS_SHOWN, "less urgent bed")}.`),
    beds.some(estimated) && h("p.origin", balanceOrigin()),
    departed.length > 0 && h("details.departed",
      h("summary", `Discharged or long silent (${departed.length})`),
      departed.slice(0, DEPARTED_SHOWN).map((patient) =>
        h("a.button", { key: patient, href: address(patient) }, patient))),
  ];
}

const estimated = (bed) => bed.venous && !onPump(bed);

function card(bed, shared) {
  const [worst] = bed.alerts;
  const hidden = bed.alerts.length - ALERTS_SHOWN;
  const since = bed.phase_declared_ms && bed.phase !== "icu" && duration(now() - bed.phase_declared_ms);
  return h("article.bed", { key: bed.patient, "data-patient": bed.patient, class: worst && !worst.end && worst.priority },
    h("a.head", { href: address(bed.patient) },
      h("h2", bedName(bed)),
      h("span.phase", { class: bed.phase }, dotted(PHASES[bed.phase].replace(" perfusion", ""), since)),
      h("span.facts", dotted(bed.patient, caseFacts(bed)))),
    shared && h("p.clash", "◆ Another patient is also in this bed. Move or discharge one."),
    h("div.tiles", keyColumns(bed).map((name) => tile(bed, name))),
    estimated(bed) ? balanceCard(bed) : trend(bed),
    h("p.insight", insight(bed)),
    h("div.alerts",
      bed.alerts.slice(0, ALERTS_SHOWN).map((alert) => alertRow(bed, alert, { brief: true })),
      hidden > 0 && h("small", `and ${hidden} more`)));
}

function keyColumns(bed) {
  if (bed.phase === "bypass" || bed.phase === "ecmo") return ["do2i", "svo2_pct", "map_mmhg", "temp_c"];
  if (bed.phase === "weaning") return ["ci_l_min_m2", "svo2_pct", "map_mmhg", "hr_bpm"];
  if (onPump(bed)) return ["nirs_left_pct", "nirs_right_pct", "map_mmhg", "temp_c"];
  return ["spo2_pct", "hr_bpm", "map_mmhg", bed.case.circulation === "glenn" ? "glenn_mmhg" : "temp_c"];
}

function insight(bed) {
  if (!isLive()) return "";
  if (supplyIsJudged(bed)) {
    const value = (name, decimals) => number(current(bed, name), decimals);
    return [
      h("b", `Target ${value("target_do2i")} · OER ${value("oer", 2)} → ${value("oer_10", 2)} in 10 min`),
      h("small", `GARIX. ${state.legend.garix_note}`),
    ];
  }
  if (onPump(bed)) return h("b", "Supply alerts are off in this phase");
  const models = gasModels(bed);
  const score = bed.case.circulation === "glenn" ? bed.glenn : models.lung && bed.vq;
  if (!score) return "";
  const drawn = `Gas drawn ${ago(score.time, now())}`;
  if (score.status !== "scored") return [h("b", "No score"), h("small", `${drawn}. ${capital(score.reason)}`)];
  const origin = score.model.includes("-simulated-") ? "fitted to simulation" : score.model;
  const [model, verdict] = score.table === "glenn" ? ["Glenn", glennLine] : ["Lung", shuntLine];
  return [h("b", verdict(score)), h("small", `${drawn}. ${model} model, ${origin}.`)];
}

function shuntLine(score) {
  const ratio = `P/F ${number(score.pf_ratio_mmhg)}`;
  if (score.shunt_pct == null) return ratio;
  return `Shunt ${number(score.shunt_pct)}% (${number(score.shunt_pct_lo)}–${number(score.shunt_pct_hi)}) · ${ratio}`;
}

function trend(bed) {
  const [name] = keyColumns(bed);
  const names = name === "do2i" ? [name, "target_do2i"] : [name];
  const startMs = now() - TREND_MS;
  const recent = (column) =>
    bed.trend.time_ms
      .map((timeMs, at) => [timeMs, bed.trend[column][at]])
      .filter(([timeMs, value]) => timeMs >= startMs && value !== null);
  const own = recent(name).map(([, value]) => value);
  const { label, colour } = state.legend.columns[name];
  if (!own.length) return h("div.trend", h("small", `No ${label} since ${moment(startMs, now())}`));

  // A floor under the span keeps noise from looking like a trend.
  const all = names.flatMap(recent).map(([, value]) => value);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const span = Math.max(high - low, 0.15 * high, 1);
  const path = (column) =>
    recent(column).map(([timeMs, value], at, points) => {
      const point = `${((100 * (timeMs - startMs)) / TREND_MS).toFixed(1)} ${(50 - (88 * (value - (low + high) / 2)) / span).toFixed(1)}`;
      return at && timeMs - points[at - 1][0] <= MINUTE_MS ? `L${point}` : `M${point}h0`;
    }).join("");
  return h("div.trend", { vars: { ink: colour } },
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      names.map((column) => h("path", { class: column !== name && "target", d: path(column) }))),
    h("small", `${label}, last hour: ${number(Math.min(...own))}–${number(Math.max(...own))}`));
}
