// The intensivist's screen: the oxygen balance over one timeline from theatre onward, the handover, and the gas models.

import { balancePanel } from "./balance.js";
import { line, timeChart } from "./charts.js";
import { h } from "./dom.js";
import { glennPanel } from "./glenn.js";
import { changed, now, reading } from "./link.js";
import { differenceTile, gasModels, panel, seen, tile } from "./parts.js";
import { handover } from "./record.js";
import { lungPanel } from "./scores.js";
import { MINUTE_MS } from "./words.js";

const SPANS_MIN = { "1 h": 60, "6 h": 360, "24 h": 1440, "Whole stay": Infinity };
const ALWAYS = ["spo2_pct", "hr_bpm", "map_mmhg"];
const DUCTAL = ["spo2_pre_pct", "spo2_post_pct"];
const NIRS = ["nirs_left_pct", "nirs_right_pct", "nirs_cerebral_pct", "nirs_somatic_pct"];
const IF_SEEN = [
  "sbp_mmhg", "dbp_mmhg", "cvp_mmhg", ...DUCTAL, ...NIRS, "svo2_pct", "temp_c", "etco2_mmhg", "fio2",
  "mean_airway_cmh2o", "hb_g_dl", "lactate_mmol_l", "do2i",
];
const STRIPS = [
  ["saturations", [60, 100], "spo2_pct", ...DUCTAL, ...NIRS],
  ["circulation", [40, 140], "hr_bpm", "map_mmhg", "sbp_mmhg", "dbp_mmhg"],
  ["venous", [0, 20], "glenn_mmhg", "atrial_mmhg", "cvp_mmhg", "mean_airway_cmh2o"],
  ["supply", [0, 300], "do2i", "target_do2i"],
  ["oxygen", [0.2, 0.6], "fio2"],
  ["capnography", [30, 45], "etco2_mmhg"],
  ["temperature", [35, 38], "temp_c"],
];

const LOOKS = { sbp_mmhg: { width: 1, dash: [2, 3] }, dbp_mmhg: { width: 1, dash: [2, 3] }, spo2_pre_pct: { dash: [6, 4] } };

const GAS_LINES = [
  { name: "shunt_pct", label: "Shunt %, by the lung model", stroke: "#56d4dd" },
  { name: "oi", label: "OI", stroke: "#ff7b72", decimals: 1 },
  { name: "osi", label: "OSI", stroke: "#e3b341", decimals: 1 },
];

let spanMin = Infinity;

export function intensiveScreen(bed, stay) {
  const glenn = bed.case.circulation === "glenn";
  const models = gasModels(bed);
  const scores = [models.glenn && glennPanel(bed), models.lung && lungPanel(bed, stay)];
  const phaseMs = stay.phases.at(-1)?.[0];
  const leftWithThePump = (name) => name === "svo2_pct" && stay.pump_runs.length > 0 && reading(bed, name).timeMs < phaseMs;
  const range = rangeOf(bed, stay);
  return h("div.intensive", { key: "intensive" },
    h("section.panel.measured",
      h("div.tiles",
        [...ALWAYS, ...(glenn ? ["glenn_mmhg", "atrial_mmhg"] : [])].map((name) => tile(bed, name)),
        differenceTile(bed, "gradient", "Gradient", ["glenn_mmhg", "atrial_mmhg"]),
        IF_SEEN.filter((name) => seen(bed, name) && !leftWithThePump(name)).map((name) => tile(bed, name)))),
    balancePanel(bed, stay, range, spanButtons()),
    timeline(stay, range),
    h("div.side", scores, handover(bed, stay)));
}

function gasTrend(stay, range) {
  const gases = stay.vq.filter((gas) => gas.status !== "withdrawn");
  const lines = GAS_LINES.filter(({ name }) => gases.some((gas) => name in gas));
  const data = () => ({
    time_ms: gases.map((gas) => Date.parse(gas.time)),
    ...Object.fromEntries(lines.map(({ name }) => [name, gases.map((gas) => gas[name] ?? null)])),
  });
  const dots = lines.map((each) => ({ ...each, dotted: true, width: 1 }));
  return dots.length > 0 && timeChart({ key: "lung", lines: dots, least: [0, 20], range, stay, version: [stay], data });
}

function rangeOf(bed, { series }) {
  const endMs = bed.phase === "discharged" ? bed.last_ms : now() - (now() % MINUTE_MS) + MINUTE_MS;
  const firstMs = Math.min(series.time_ms[0] ?? endMs, endMs - 30 * MINUTE_MS);
  return [Math.max(firstMs, endMs - spanMin * MINUTE_MS), endMs];
}

function spanButtons() {
  const button = ([label, minutes]) =>
    h("button", { "aria-pressed": String(minutes === spanMin), onclick: () => ((spanMin = minutes), changed()) }, label);
  return h("div.segments", Object.entries(SPANS_MIN).map(button));
}

function timeline(stay, range) {
  const { series } = stay;
  const strips = STRIPS
    .map(([key, least, ...names]) => ({ key, least, lines: names.filter((name) => series[name]).map((name) => line(name, { width: 2, ...LOOKS[name] })) }))
    .filter(({ lines }) => lines.length);
  return panel("timeline", "Timeline",
    strips.map((strip, at) => timeChart({ ...strip, range, stay, labelled: at === 0, version: [stay], data: () => series })),
    gasTrend(stay, range),
    !strips.length && h("p.abstention", "No minute of data has closed yet."));
}
