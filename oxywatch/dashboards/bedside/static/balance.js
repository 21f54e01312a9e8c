// Oxygen supply against demand off the pump: the estimate of venous saturation, on a card and in full.

import { line, timeChart } from "./charts.js";
import { h } from "./dom.js";
import { current, isLive, now, state } from "./link.js";
import { labelOf, onPump, plain, tile } from "./parts.js";
import { MINUTE_MS, SITES, ago, capital, dotted, duration, number, percent } from "./words.js";

const ESTIMATE = "svo2_est_pct";
const [LOW, HIGH] = ["svo2_est_lo", "svo2_est_hi"];
const CHANCES = ["p_svo2_below_40", "p_svo2_below_50"];
const LEVELS_PCT = [40, 50];
const MEASURED_INK = "#e8eef6";

export const balanceOrigin = () => `${labelOf(ESTIMATE)}: ${state.legend.balance_note}`;

export function balancePanel(bed, stay, range, spans) {
  const drawn = stay.series[ESTIMATE] || stay.series.svo2_pct || stay.venous_gases.length > 0;
  const why = whyNone(bed);
  return h("section.panel.balance", { key: "balance", "data-panel": "balance", class: !drawn && "bare" },
    h("div.heading", h("h2", "Oxygen supply against demand"), spans),
    h("div.figures",
      drawn && figures(bed),
      why && h("p.abstention", why),
      drawn && h("p.last-gas", lastGas(stay))),
    drawn && curve(stay, range),
    drawn && h("p.origin", `${balanceOrigin()} ${stay.balance_model ?? ""}`));
}

/** The last venous gas, what had been predicted for it, and what it measures with an arterial one. */
export function lastGas({ venous_gases: gases }) {
  const gas = gases.at(-1);
  if (!gas) return "No venous gas yet.";
  const error = Math.round(gas.predicted_so2_pct) - Math.round(gas.so2_pct);
  const verdict = error ? `${Math.abs(error)} too ${error > 0 ? "high" : "low"}` : "the same";
  return [
    h("b", `${SITES[gas.site]} ${number(gas.so2_pct)}%`), `, ${ago(gas.time, now())}. `,
    "predicted_so2_pct" in gas &&
      `${labelOf("predicted_so2_pct")} ${number(gas.predicted_so2_pct)} (${between(gas.predicted_so2_lo, gas.predicted_so2_hi)}): ${verdict}. `,
    gas.reason && `${capital(plain(gas.reason))}.`,
    "gap_pct" in gas && h("span.whole", `${labelOf("gap_pct")} ${number(gas.gap_pct)}, ${labelOf("oer")} ${number(gas.oer, 2)}.`),
  ];
}

const between = (low, high, decimals) => `${number(low, decimals)}–${number(high, decimals)}`;

function interval(bed, low, high) {
  const ends = [current(bed, low), current(bed, high)];
  return ends[0] !== null && between(...ends, state.legend.columns[low].decimals);
}

function figures(bed) {
  const unused = "no estimate";
  const own = current(bed, "oer_own");
  const [spread, ratios] = [interval(bed, LOW, HIGH), interval(bed, "qp_qs_lo", "qp_qs_hi")];
  return [
    h("div.estimate", tile(bed, ESTIMATE, { unused }), spread && h("p.interval", h("b", spread), h("small", "90% interval"))),
    h("div.tiles",
      CHANCES.map((name) => tile(bed, name, { unused, format: percent, remark: "probability" })),
      tile(bed, "oer_est", { unused, remark: own !== null && `at rest ${number(own, 2)}` }),
      bed.case.circulation === "mixing" && tile(bed, "qp_qs", { unused, remark: ratios })),
  ];
}

/** Why no estimate is current, or nothing if one is. */
function whyNone(bed) {
  if (current(bed, ESTIMATE) !== null) return "";
  if (!isLive()) return "Hidden until the monitor is live again.";
  if (onPump(bed)) return "No estimate on the pump, where venous saturation is measured.";
  const { [ESTIMATE]: last, [LOW]: low, [HIGH]: high, balance_needs: needs } = bed.values;
  if (needs) return `No estimate. ${state.legend.balance_needs[needs[0]]}`;
  if (!last) return "No estimate until a minute of vitals has closed.";
  return `It waits for new vitals. The last estimate was ${number(last[0])}% (${between(low[0], high[0])}), ${ago(last[1], now())}.`;
}

function curve(stay, range) {
  const has = ({ name }) => (name === "gas" ? stay.venous_gases.length : stay.series[name]);
  const lines = [
    line(HIGH, { label: null, width: 0 }), line(LOW, { label: null, width: 0 }),
    ...[
      line("spo2_pct", { width: 1 }),
      line("svo2_pct", { label: `${labelOf("svo2_pct")}, measured`, stroke: MEASURED_INK, width: 2 }),
      line(ESTIMATE, { label: `${labelOf(ESTIMATE)}, with its 90% band`, width: 3 }),
      { name: "gas", label: "Venous gas", stroke: MEASURED_INK, dotted: true, dot: 11, width: 0 },
    ].filter(has),
  ];
  return timeChart({
    key: "balance", lines, range, stay, labelled: true, least: [35, 80], band: [HIGH, LOW], levels: LEVELS_PCT,
    version: [stay], data: () => withGases(stay, lines),
  });
}

/** A gas may be drawn in a minute that has no row. */
function withGases({ series, venous_gases: gases }, lines) {
  const drawn = new Map(gases.map(({ time, so2_pct: so2 }) => [Math.floor(Date.parse(time) / MINUTE_MS) * MINUTE_MS, so2]));
  const rowAt = new Map(series.time_ms.map((ms, at) => [ms, at]));
  const times = [...new Set([...series.time_ms, ...drawn.keys()])].sort((a, b) => a - b);
  const column = (name) => times.map((ms) => (name === "gas" ? drawn.get(ms) : series[name]?.[rowAt.get(ms)]) ?? null);
  return { time_ms: times, ...Object.fromEntries(lines.map(({ name }) => [name, column(name)])) };
}

/** For a card that has no estimate. */
export function balanceLack({ values: { balance_needs: needs } }) {
  return needs && `No ${labelOf(ESTIMATE)}: needs ${state.legend.balance_lacks[needs[0]]}`;
}

export const CARD_KEY = `Dashes mark ${LEVELS_PCT[0]}%.`;

export function balanceCard(bed) {
  const [chance, oer] = [current(bed, CHANCES[0]), current(bed, "oer_est")];
  return h("div.balance-card",
    tile(bed, ESTIMATE, { unused: "no estimate", unit: "", remark: interval(bed, LOW, HIGH) }),
    smallCurve(bed.venous),
    h("p", whyNone(bed) || dotted(`${percent(chance)} chance ${labelOf(CHANCES[0]).toLowerCase()}`, `${labelOf("oer")} ${number(oer, 2)}`)));
}

function smallCurve({ series, gases, span_ms: spanMs, step_ms: stepMs }) {
  const startMs = Math.max(now() - spanMs, Math.min(series.time_ms[0], now() - 60 * MINUTE_MS));
  const dated = (name) => series.time_ms.map((ms, at) => [series[name][at], ms]);
  const known = ([value, ms]) => value !== null && ms >= startMs;
  const all = [...dated(LOW), ...dated(HIGH), ...dated("svo2_pct"), ...gases].filter(known).map(([value]) => value);
  const [bottom, top] = [Math.min(30, ...all), Math.max(75, ...all)];
  const y = (value) => ((100 * (top - value)) / (top - bottom)).toFixed(1);
  const point = ([value, ms]) => `${((100 * (ms - startMs)) / (now() - startMs)).toFixed(1)} ${y(value)}`;
  const runs = (name) => dated(name).filter(known).reduce((found, next) => {
    const run = found.at(-1);
    if (run && next[1] - run.at(-1)[1] < 2 * stepMs) run.push(next);
    else found.push([next]);
    return found;
  }, []);
  const path = (kind, parts) => h("path", { class: kind, d: parts.map((run) => `M${run.map(point).join("L")}h0`).join("") });
  const highs = runs(HIGH);
  return h("div.trend", { vars: { ink: state.legend.columns[ESTIMATE].colour } },
    h("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" },
      path("band", runs(LOW).map((run, at) => [...run, ...highs[at].reverse()])),
      h("path.target", { d: `M0 ${y(LEVELS_PCT[0])}H100` }),
      path("measured", runs("svo2_pct")),
      path("estimate", runs(ESTIMATE)),
      path("gases", gases.filter(known).map((gas) => [gas]))),
    h("small", duration(now() - startMs).replace(/ h .*/, " h")));
}
