// What the screens have in common: values with their ages, alerts, panels and tables.

import { enterNow } from "./dialog.js";
import { h } from "./dom.js";
import { canWrite, isLate, now, reading, state } from "./link.js";
import { isPaused, wantsAttention } from "./sound.js";
import { CIRCULATIONS, DASHES, age, ago, clock, clockOrDay, dotted, localTimes, moment, number, title } from "./words.js";

const PAUSE_MIN = 10;
export const MARKS = { high: "✱✱✱", medium: "✱✱", low: "✱", technical: "◆" };

export function address(patient, view) {
  const run = state.ward.run === state.legend.run ? null : state.ward.run;
  return `#${new URLSearchParams(Object.entries({ run, patient, view }).filter(([, v]) => v))}`;
}

export const labelOf = (name) => state.legend.columns[name].label;
/** The monitor's messages name columns and give times in UTC, since programs read them too. */
export const plain = (text) =>
  localTimes(text, now()).replace(/\b[a-z][a-z0-9_]*\b/g, (word) => (Object.hasOwn(state.legend.columns, word) ? labelOf(word) : word));
export const onPump = (bed) => state.legend.pump_phases.includes(bed.phase);
export const inTheatre = (bed) => onPump(bed) || ["pre_bypass", "ultrafiltration", "post_bypass"].includes(bed.phase);
/** An end of bypass may be declared while the pump still carries the child. */
export const supplyIsJudged = (bed) =>
  bed.phase === "bypass" ||
  (["weaning", "ultrafiltration", "post_bypass"].includes(bed.phase) && reading(bed, "target_do2i").value !== null);

/** `shown` stands in for a column's own reading and look. */
export function tile(bed, name, shown = {}) {
  const { label, unit, colour, decimals, value, timeMs, remark, late, format = number } = {
    late: isLate(bed, name),
    ...state.legend.columns[name],
    ...reading(bed, name),
    ...shown,
  };
  let when = shown.unused ?? "no data";
  if (timeMs !== null) when = value === null ? `last ${clockOrDay(timeMs, now())}` : ago(timeMs, now());
  return h("div.tile", { "data-column": name, class: value === null ? "absent" : late && "late", vars: { ink: colour } },
    h("div.label", label, " ", h("small", unit)),
    h("div.value", value === null ? DASHES : format(value, decimals)),
    h("div.age", when),
    remark && h("div.age.remark", remark));
}

export function differenceTile(bed, name, label, [first, second]) {
  const [a, b] = [reading(bed, first), reading(bed, second)];
  if (a.timeMs === null || b.timeMs === null) return null;
  const value = a.value === null || b.value === null ? null : a.value - b.value;
  const timeMs = Math.min(a.timeMs, b.timeMs);
  const late = isLate(bed, first) || isLate(bed, second);
  return tile(bed, name, { ...state.legend.columns[first], label, colour: "#c9d1d9", value, timeMs, late });
}

export const seen = (bed, name) => reading(bed, name).timeMs !== null;

/** The gas models' scores that this circulation can ever have. An unknown one may yet be stated. */
export function gasModels({ case: { circulation }, glenn }) {
  return {
    glenn: circulation ? circulation === "glenn" : Boolean(glenn),
    lung: !circulation || circulation === "biventricular",
  };
}

export function caseFacts({ case: facts }) {
  return dotted(
    facts.age_days != null && age(facts.age_days),
    facts.weight_kg ? `${facts.weight_kg} kg` : "no weight",
    CIRCULATIONS[facts.circulation],
  );
}

/** What an engineer needs for the `clock_offsets` setting. */
function sourceClocks(bed) {
  const sources = Object.entries(state.ward.clocks[bed.patient] ?? {});
  return dotted(...sources.map(([source, late]) => `${source} is ${Math.abs(late)} s ${late > 0 ? "slow" : "fast"}`));
}

export function alertRow(bed, alert, { brief = false } = {}) {
  const paused = isPaused(alert, now());
  const calling = wantsAttention(alert, now());
  const send = (heading, more) => () => enterNow(heading, "ack", bed.patient, { alert: alert.id, ...more });
  const status = dotted(
    alert.end ? `ended ${moment(alert.end, now())}` : brief && `since ${moment(alert.start, now())}`,
    paused && dotted(`paused until ${clock(alert.paused_until)}`, alert.paused_by),
    !brief && !alert.end && alert.rule.startsWith("clock_") && sourceClocks(bed),
    alert.acknowledged && `✓ ${alert.acknowledged_by ?? "acknowledged"}`,
  );
  const classes = [alert.priority, calling ? "calling" : "quiet", alert.end ? "ended" : ""];
  return h("div.alert", { key: alert.id, class: classes.join(" "), "data-rule": alert.rule },
    h("span.marks", { role: "img", "aria-label": `${alert.priority} priority` }, MARKS[alert.priority]),
    h("div.words",
      h("strong", title(alert.rule)), " ",
      !brief && h("span", `At ${moment(alert.start, now())}: ${plain(alert.message)}`), " ",
      h("small", status)),
    canWrite() && [
      (calling || !alert.acknowledged) && h("button", { key: "ack", "aria-label": "Acknowledge", onclick: send("Acknowledging") },
        "✓", !brief && h("span", "\u00a0Acknowledge")),
      !brief && !alert.end && (paused
        ? h("button", { key: "pause", onclick: send("Resuming", { pause_min: 0 }) }, "Resume")
        : h("button", { key: "pause", "aria-label": `Pause ${PAUSE_MIN} min`, onclick: send("Pausing", { pause_min: PAUSE_MIN }) }, "Pause", h("span", `\u00a0${PAUSE_MIN} min`))),
    ]);
}

export function panel(name, heading, ...content) {
  return h("section.panel", { key: name, "data-panel": name }, h("h2", heading), content);
}

/** It takes the focus, so that a keyboard can scroll it. */
export function table(headings, rows) {
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", h("tr", headings.map((text) => h("th", text)))), h("tbody", rows)));
}

export const cells = (...values) => values.map((value) => h("td", value));
