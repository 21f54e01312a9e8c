// The perfusionist's screen: delivery against demand, extraction, timers and what-if.

import { line, timeChart } from "./charts.js";
import { enterNow } from "./dialog.js";
import { h } from "./dom.js";
import { canWrite, current, isLive, now, reading, state } from "./link.js";
import { differenceTile, labelOf, onPump, panel, seen, supplyIsJudged, tile } from "./parts.js";
import { TIMERS, pumpRuns } from "./record.js";
import { whatIf } from "./whatif.js";
import { DASHES, MINUTE_MS, PHASES, number, title } from "./words.js";

const BEHIND_MS = 90 * MINUTE_MS;
const AHEAD_MS = 20 * MINUTE_MS;
const MEASURED = [
  "flow_l_min", "ci_l_min_m2", "hb_g_dl", "svo2_pct", "nirs_left_pct", "nirs_right_pct", "map_mmhg",
  "temp_c",
];
const OTHER_NIRS = ["nirs_cerebral_pct", "nirs_somatic_pct"];
const ON_PUMP = ["sao2_pct", "lactate_mmol_l", "arterial_temp_c"];
const SOURCES = { sao2_pct: "sao2_from", temp_c: "temp_from" };
const TIMED = { bypass_min: "bypass", arrest_min: "arrest", cerebral_min: "cerebral_perfusion", weaning_min: "weaning" };
const OFF_PUMP = ["spo2_pct", "hr_bpm", "lactate_mmol_l"];

export function theatreScreen(bed, stay) {
  const nowMs = now() - (now() % (MINUTE_MS / 4));
  const range = [nowMs - BEHIND_MS, nowMs + AHEAD_MS];
  const common = { range, stay, version: [stay], data: () => stay.series };
  const judged = supplyIsJudged(bed);
  const modelled = (name, more) => tile(bed, name, { ...(!judged && { value: null, timeMs: null, unused: "bypass only" }), ...more });
  const pumping = onPump(bed);
  const fall = current(bed, "nirs_drop_pct");
  const remarks = {
    flow_l_min: "includes open shunts",
    ci_l_min_m2: byWeight(bed),
    nirs_left_pct: fall > 0 && `L or R ↓${number(fall)}%`,
  };
  const measured = (name) => tile(bed, name, { remark: remarks[name], ...standIn(bed, name) });
  const shown = [...OTHER_NIRS, ...(pumping ? ON_PUMP : OFF_PUMP)].filter((name) => seen(bed, name) || standIn(bed, name));
  const plan = whatIf(bed);
  const forecast = judged && current(bed, "oer_next") !== null && bed.values;
  const chartOf = (key, least, ...names) => timeChart({ ...common, key, least, lines: names.map((name) => line(name)) });

  return h("div.theatre", { key: "theatre" },
    panel("delivery", "Delivery against demand",
      h("div.hero", tile(bed, "do2i"), h("div.tiles", modelled("target_do2i", { unit: "" }), modelled("alert_demand_vo2i", { unit: "" }))),
      timeChart({
        ...common, key: "delivery", least: [0, 300], labelled: true,
        lines: [
          line("do2i", { width: 3.5 }), line("target_do2i", { dash: [8, 6], width: 2 }),
          line("alert_demand_vo2i", { width: 2 }), line("total_vo2i", { width: 2 }),
        ],
      })),
    panel("extraction", "Oxygen extraction",
      h("div.hero", tile(bed, "oer"), h("div.tiles", modelled("oer_10", { label: "In 10 min" }), modelled("needed_oer", { label: "Needed" }))),
      timeChart({
        ...common, key: "extraction", least: [0.1, 0.4], band: ["oer_next_hi", "oer_next_lo"],
        version: [stay, forecast, plan.outlook],
        data: () => withFuture(stay.series, forecast, plan.outlook),
        lines: [
          line("oer", { width: 3.5 }), line("needed_oer", { width: 2 }),
          line("oer_next", { label: "Forecast, 90% band for the next minute", dash: [3, 6] }),
          line("oer_next_hi", { label: null, width: 0 }), line("oer_next_lo", { label: null, width: 0 }),
          { name: "planned", label: "What-if", stroke: "#f0f6fc", dash: [8, 6], decimals: 2 },
        ],
      }),
      h("p.origin", `GARIX: ${state.legend.garix_note} ${stay.garix_model ?? ""}`)),
    h("section.panel.measured", { key: "measured" },
      h("div.tiles",
        [...MEASURED, ...shown].map(measured),
        pumping && differenceTile(bed, "gradient", "Gradient", ["arterial_temp_c", "venous_temp_c"]))),
    timers(bed, stay),
    plan.panel,
    h("div.trends",
      panel("oximetry", "Oximetry", chartOf("oximetry", [50, 90], "svo2_pct", "nirs_left_pct", "nirs_right_pct", ...OTHER_NIRS.filter((name) => stay.series[name]))),
      panel("pressure", "Pressure", chartOf("pressure", [20, 60], "map_mmhg")),
      panel("temperatures", "Temperatures", chartOf("temperatures", [30, 38], "temp_c", "arterial_temp_c", "venous_temp_c"))));
}

function byWeight(bed) {
  const flow = current(bed, "flow_l_min");
  return flow !== null && bed.case.weight_kg && `${number((1000 * flow) / bed.case.weight_kg)} mL/kg/min`;
}

/** What supply is judged by in place of a missing or doubted value, and where it comes from. */
function standIn(bed, name) {
  const source = name in SOURCES && current(bed, SOURCES[name]);
  return source && { ...reading(bed, `used_${name}`), remark: state.legend.stand_ins[source] };
}

/** The measured minutes, then twenty more that hold the forecast and the what-if path. */
function withFuture(series, forecast, outlook) {
  const count = series.time_ms.length;
  const lastMs = series.time_ms.at(-1);
  const ahead = Array.from({ length: count && AHEAD_MS / MINUTE_MS }, (_, at) => lastMs + (at + 1) * MINUTE_MS);
  const times = [...series.time_ms, ...ahead];
  const past = (name) => times.map((_, at) => series[name]?.[at] ?? null);
  const at = (points) => times.map((ms) => points.get(ms) ?? null);
  // Each minute's band was forecast a minute earlier, and is drawn where it applies.
  const band = (name) => times.map((_, i) => (i < count || forecast ? series[name]?.[i - 1] : null) ?? null);
  const path = new Map();
  if (forecast) {
    const [[measured, fromMs], [next], [later]] = [forecast.oer, forecast.oer_next, forecast.oer_10];
    path.set(fromMs, measured);
    for (let minute = 1; minute <= 10; minute++) {
      path.set(fromMs + minute * MINUTE_MS, next + ((later - next) * (minute - 1)) / 9);
    }
  }
  return {
    time_ms: times, oer: past("oer"), oer_next: at(path),
    // Going on needs several times all that is delivered, which would flatten the rest of the run.
    needed_oer: past("needed_oer").map((value) => value && Math.min(value, 1)),
    oer_next_lo: band("oer_next_lo"), oer_next_hi: band("oer_next_hi"),
    planned: at(new Map(outlook?.time_ms.map((ms, i) => [ms, outlook.oer[i]]))),
  };
}

function timers(bed, stay) {
  if (!onPump(bed)) return panel("timers", "Pump runs", pumpRuns(stay), marks(bed));
  // Totals do not go stale: a pump may send nothing for the whole of an arrest.
  const last = stay.pump_runs.at(-1);
  const total = (name) => number(isLive() ? last?.[name] : null);
  const timer = (name) => {
    if (!isLive() || !bed.timers[name]) return null;
    const [minutes, toMs] = bed.timers[name];
    const runs = name === "clamp_min" ? bed.clamped : TIMED[name] === bed.phase;
    return Math.max(0, Math.floor(minutes + (runs ? (now() - toMs) / MINUTE_MS : 0)));
  };
  const run = last?.pump_run;
  const beganMs = bed.phase_began_ms;
  const seconds = Math.max(0, Math.floor((now() - beganMs) / 1000));
  const running = `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
  const summed = (name) => stay.pump_runs.slice(0, -1).reduce((sum, each) => sum + (each[name] ?? 0), timer(name) ?? 0);
  return panel("timers", run ? `Pump run ${run}` : "Pump run",
    h("div.running", h("span", PHASES[bed.phase], !bed.phase_declared_ms && h("small", " inferred")), h("b", beganMs && state.connected ? running : DASHES)),
    h("dl.timers", TIMERS.map((name) =>
      h("div", { "data-column": name },
        h("dt", labelOf(name)), h("dd", number(timer(name)), h("small", " min")),
        name === "bypass_min" && timer("weaning_min") > 0 && h("small", `+${timer("weaning_min")} weaning `),
        run > 1 && h("small", `all runs ${number(summed(name))}`)))),
    h("p.deficit", { "data-column": "deficit_min" },
      h("span", "Below target ", h("b", total("deficit_min")), ` of ${total("assessed_min")} min`),
      h("span", h("b", total("deficit_area")), " mL/m²")),
    marks(bed));
}

function marks(bed) {
  const mark = (key, what) =>
    h("button", { key, onclick: () => enterNow(title(what), "mark", bed.patient, { what }) }, title(what));
  return canWrite() && h("div.buttons",
    // Only a pump run has a clamp timer.
    onPump(bed) && mark("clamp", bed.clamped ? "clamp_off" : "clamp_on"),
    mark("nirs", "nirs_baseline"));
}
