// The lung's score, and the frame of both gas models: the draw, the origin, and any reason for abstaining.

import { distributionChart } from "./charts.js";
import { h } from "./dom.js";
import { changed, isLive, now, remembered } from "./link.js";
import { cells, panel, plain, table } from "./parts.js";
import { ago, capital, dotted, modelOrigin, moment, number } from "./words.js";

const ESTIMATES = [
  { name: "shunt_pct", label: "Shunt", unit: "%", decimals: 0, most: 80 },
  { name: "venous_admixture_pct", label: "Venous admixture", unit: "%", decimals: 0, most: 80 },
  { name: "mean_vq", label: "Mean V/Q", unit: "", decimals: 2, most: 3 },
  { name: "log_sd", label: "Spread (logSD)", unit: "", decimals: 2, most: 2.5 },
];

const VENOUS_SOURCES = { mixed_venous: "mixed venous gas", svc: "SVC gas", catheter: "catheter", estimate: "estimated" };
const INERT_GAS_CHECK = "An earlier model, against inert gases in ten adults: r 0.79, error 9.1 points, and its " +
  "intervals held 5 of 10. Intervals are now wider, but unchecked in patients.";

const askTitration = remembered("titration");
let titrating = null;

export function lungPanel(bed, stay) {
  return scorePanel("vq", "Lung: shunt and V/Q", bed.vq, "It needs an arterial gas.", (score) => [
    h("div.bars", ESTIMATES.filter(({ name }) => name in score).map(({ name, label, unit, decimals, most }) => {
      const [value, low, high] = [score[name], score[`${name}_lo`], score[`${name}_hi`]];
      const text = [`${number(value, decimals)}${unit} `, h("small", `${number(low, decimals)}–${number(high, decimals)}`)];
      return bar(name, label, text, { from: low / most, to: high / most, at: value / most });
    })),
    h("small", dotted("Bars are 90% intervals", score.note && plain(score.note))),
    stay.distribution && distributionChart(stay.distribution),
    h("dl.facts",
      h("dt", "Inputs, at the draw"),
      h("dd", dotted(
        `FiO2 ${number(score.fio2, 2)} (${number(score.fio2_age_min)} min old)`,
        score.hb_used_g_dl ? `Hb ${number(score.hb_used_g_dl, 1)} (${number(score.hb_age_min)} min old)` : "Hb unknown",
        `PaO2 ${number(score.po2_mmhg)}`, `PaCO2 ${number(score.pco2_mmhg)}`, `pH ${number(score.ph, 2)}`,
        score.svo2_source
          ? `SvO2 ${number(score.svo2_used_pct)} ± ${number(score.svo2_sd_pct)} (${VENOUS_SOURCES[score.svo2_source]})`
          : "SvO2 not used",
        score.barometric_mmhg && `air ${number(score.barometric_mmhg)} mmHg`)),
      h("dt", "In real lungs"), h("dd", INERT_GAS_CHECK)),
    titration(bed),
  ]);
}

export function scorePanel(name, heading, score, needs, scored, remedies = () => null) {
  if (!isLive()) return panel(name, heading, h("p.abstention", "Hidden until the monitor is live again."));
  if (!score) return panel(name, heading, h("p.abstention", `No score. ${needs}`));
  return panel(name, heading,
    h("p.drawn-at", dotted(
      `Drawn ${moment(score.time, now())}, ${ago(score.time, now())}`,
      `reported ${moment(score.received, now())}`,
      score.revision > 1 && `revision ${score.revision}`)),
    score.status === "scored" ? scored(score) : [h("p.abstention", `No score. ${capital(plain(score.reason))}.`), remedies(score)],
    h("p.origin", modelOrigin(score.model), " ", score.model));
}

export function bar(name, label, text, shares) {
  const vars = Object.fromEntries(Object.entries(shares).map(([end, share]) => [end, `${100 * Math.min(share, 1)}%`]));
  return h("div.bar", { "data-column": name, vars },
    h("span", label), h("div.track", h("i"), "at" in shares && h("em")), h("b", text));
}

function titration(bed) {
  if (titrating !== bed.patient) {
    return h("button", { onclick: () => ((titrating = bed.patient), changed()) }, "PaO2 at another FiO2");
  }
  const { answer, error } = askTitration(bed, { drawn: bed.vq.time });
  if (!answer) return h("p.abstention", error ?? "Working it out…");
  return [
    table(["FiO2", ...answer.fio2.map((fio2) => number(fio2, 2))], h("tr", cells("PaO2", ...answer.pao2_mmhg.map((p) => number(p))))),
    h("small", "In mmHg, if nothing but FiO2 changed."),
  ];
}
