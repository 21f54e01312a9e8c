// What a change of flow, Hb or temperature would do, and what would meet the target.

import { h } from "./dom.js";
import { changed, current, remembered, state } from "./link.js";
import { panel } from "./parts.js";
import { capital, number } from "./words.js";

const STEPS = { ci_l_min_m2: 0.2, hb_g_dl: 1, temp_c: 1 };
const MOST = { ci_l_min_m2: 5, hb_g_dl: 15, temp_c: 38 };

const ask = remembered("what-if");
let plan = { patient: null, settings: {} };

/** The control, and the path that it gives, if it has been moved. */
export function whatIf(bed) {
  if (plan.patient !== bed.patient) plan = { patient: bed.patient, settings: {} };
  const wrap = (...content) => panel("what-if", "What if", content);
  if (bed.phase !== "bypass") {
    return { panel: wrap(h("p.abstention", "Supply alerts, forecasts and what-if apply only on whole-body bypass.")) };
  }
  const planned = Object.keys(plan.settings).length > 0;
  const { answer, error } = planned && current(bed, "do2i") !== null ? ask(bed, plan.settings) : {};
  const reason = answer?.reason ?? error;
  const outlook = answer?.oer ? answer : undefined;
  const reset = () => ((plan.settings = {}), changed());
  return {
    outlook,
    panel: wrap(
      arithmetic(bed),
      Object.keys(STEPS).map((name) => stepper(bed, name)),
      h("div.outcome",
        reason && h("p.abstention", `No forecast. ${capital(reason)}.`),
        outlook && outcome(outlook),
        planned ? h("button", { onclick: reset }, "Reset") : h("small", "A plan only: nothing is sent to the pump."))),
  };
}

function arithmetic(bed) {
  const [ci, hb] = ["needed_ci_l_min_m2", "needed_hb_g_dl"].map((name) => current(bed, name));
  const bsa = bed.values.bsa_m2?.[0];
  if (ci === null) return h("p.abstention", "Meeting the target needs a current DO2i and demand.");
  // Rounded up, since a setting just short of it would leave the alert on.
  const atLeast = (value, decimals) => number(Math.ceil(value * 10 ** decimals) / 10 ** decimals, decimals);
  const short = ci > current(bed, "ci_l_min_m2");
  return h("p.arithmetic",
    "Clear of target at ",
    bsa ? [h("b", `${atLeast(ci * bsa, 2)} L/min`), ` (index ${atLeast(ci, 2)})`] : ["index ", h("b", atLeast(ci, 2))],
    short && (hb === null ? ". Transfusion alone cannot do it." : [", or Hb ", h("b", atLeast(hb, 1))]),
    h("small", "Arithmetic on this child's demand, not a forecast."));
}

function stepper(bed, name) {
  const { label, unit, decimals } = state.legend.columns[name];
  const value = plan.settings[name] ?? current(bed, `used_${name}`) ?? current(bed, name);
  const step = (sign, word, glyph) => {
    const next = Math.round(10 * (value + sign * STEPS[name])) / 10;
    const onclick = () => ((plan.settings = { ...plan.settings, [name]: next }), changed());
    const disabled = value === null || next <= 0 || (sign > 0 && next > MOST[name]);
    return h("button", { "aria-label": `${word} ${label}`, disabled, onclick }, glyph);
  };
  return h("div.stepper", { class: name in plan.settings && "moved" },
    h("span", label, " ", h("small", unit)),
    step(-1, "Lower", "−"), h("b", number(value, decimals)), step(1, "Raise", "+"));
}

function outcome({ do2i, oer, oer_held: held, needed_oer: needed }) {
  const level = (value) => (value === null ? "beyond the model's range" : number(value, 2));
  return h("p",
    "DO2i ", h("b", number(do2i.at(-1))), " needs OER ", h("b", number(needed.at(-1), 2)),
    `. In 10 min ${level(oer[10])}, against ${level(held[10])} if held.`);
}
