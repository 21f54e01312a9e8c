// One bed on the ward.

import { CARD_KEY, balanceCard, balanceLack, balanceOrigin } from "./balance.js";
import { h } from "./dom.js";
import { glennLine } from "./glenn.js";
import { current, isDisplay, isLive, now, state } from "./link.js";
import { address, alertRow, caseFacts, gasModels, onPump, plain, supplyIsJudged, tile } from "./parts.js";
import { wantsAttention } from "./sound.js";
import { keptStill } from "./still.js";
import { MINUTE_MS, PHASES, ago, bedName, capital, dotted, duration, modelOrigin, number, title } from "./words.js";

const TREND_MS = 60 * MINUTE_MS;
const ALERTS_SHOWN = 2;
const LONG_NAME = 11;

const estimated = (bed) => bed.venous && !onPump(bed) && !bed.values.balance_needs;

export function card(bed, shared) {
  const [worst] = bed.alerts;
  const [name, facts] = [bedName(bed), dotted(caseFacts(bed), bed.case.bed && bed.patient)];
  const since = bed.phase_declared_ms && duration(now() - bed.phase_began_ms);
  return h("article.bed", { key: bed.patient, "data-patient": bed.patient, class: worst && !worst.end && worst.priority },
    h("a.head", { href: !isDisplay() && address(bed.patient), title: dotted(name, facts) },
      h("h2", { class: name.length > LONG_NAME && "long" }, name),
      bed.phase !== "icu" && h("span.phase", { class: bed.phase }, dotted(PHASES[bed.phase].replace(" perfusion", ""), since))),
    shared ? h("p.clash", "◆ Two patients are in this bed") : h("p.facts", facts),
    h("div.tiles", keyColumns(bed).map((column) => tile(bed, column))),
    h("div.spare", estimated(bed) && balanceCard(bed), insights(bed), !estimated(bed) && trend(bed)),
    alerts(bed));
}

/** Where each model on this card comes from. The ward says so once, for all its cards. */
export function origins(bed) {
  const score = gasScore(bed);
  return [
    supplyIsJudged(bed) && `GARIX (target, OER): ${state.legend.garix_note}`,
    estimated(bed) && `${balanceOrigin()} ${CARD_KEY}`,
    score?.status === "scored" && `Glenn and lung scores: ${modelOrigin(score.model)}`,
  ];
}

/** The worst alert, then any that is calling, and a count of the rest. */
function alerts(bed) {
  const calls = (alert) => wantsAttention(alert, now());
  const [worst, ...others] = bed.alerts;
  if (!worst) return null;
  const ids = [worst, ...others.filter(calls), ...others.filter((alert) => !calls(alert))].map(({ id }) => id);
  const ranked = keptStill(`alerts of ${bed.patient}`, ids).map((id) => bed.alerts.find((alert) => alert.id === id));
  const rest = ranked.slice(ALERTS_SHOWN);
  const names = rest.map(({ rule }) => title(rule)).join(", ");
  return h("div.alerts", { key: "alerts" },
    ranked.slice(0, ALERTS_SHOWN).map((alert) => alertRow(bed, alert, { brief: true })),
    rest.length > 0 && h("span.rest", { class: `${rest[0].priority} ${calls(rest[0]) ? "calling" : ""}`, role: "img", "aria-label": `Also ${names}` },
      `+${rest.length}`));
}

function keyColumns(bed) {
  if (bed.phase === "bypass" || bed.phase === "ecmo") return ["do2i", "svo2_pct", "map_mmhg", "temp_c"];
  if (bed.phase === "weaning") return ["ci_l_min_m2", "svo2_pct", "map_mmhg", "hr_bpm"];
  if (onPump(bed)) return ["nirs_left_pct", "nirs_right_pct", "map_mmhg", "temp_c"];
  return ["spo2_pct", "hr_bpm", "map_mmhg", bed.case.circulation === "glenn" ? "glenn_mmhg" : "temp_c"];
}

function gasScore(bed) {
  if (onPump(bed) || supplyIsJudged(bed)) return null;
  return bed.case.circulation === "glenn" ? bed.glenn : gasModels(bed).lung && bed.vq;
}

function insights(bed) {
  if (!isLive()) return null;
  const line = (...content) => h("p.insight", content);
  if (supplyIsJudged(bed)) {
    const value = (name, decimals) => number(current(bed, name), decimals);
    return line(h("b", `Target ${value("target_do2i")} · OER ${value("oer", 2)} → ${value("oer_10", 2)}`), h("small", " in 10 min"));
  }
  if (onPump(bed)) return line(h("small", "Supply alerts are off in this phase"));
  const [score, lack] = [gasScore(bed), !estimated(bed) && balanceLack(bed)];
  const drawn = score && h("small.whole", `gas ${ago(score.time, now())}`);
  return [
    score && line(h("b", verdict(score)), " ", drawn),
    score && score.status !== "scored" && line(h("small", capital(plain(score.reason).split(/[.:] /)[0]))),
    lack && line(h("small", lack)),
  ];
}

function verdict(score) {
  if (score.status !== "scored") return `No ${score.table === "glenn" ? "Glenn" : "lung"} score`;
  return score.table === "glenn" ? glennLine(score) : shuntLine(score);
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
  if (!own.length) return h("div.trend", h("small", `No ${label} trend in the last hour`));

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
