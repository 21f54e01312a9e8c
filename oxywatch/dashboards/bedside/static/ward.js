// The ward: every bed, the sickest first, fitted to the screen.

import { card, origins } from "./card.js";
import { h } from "./dom.js";
import { fit } from "./fit.js";
import { state } from "./link.js";
import { MARKS } from "./parts.js";
import { keptStill } from "./still.js";
import { counted } from "./words.js";

const BEDS_SHOWN = 200;
/** These match `ward.css`. */
const [MARGIN_REM, BELOW_REM] = [0.3, 2.4];

const inCare = () => keptStill("beds", state.ward.order).map((patient) => state.beds.get(patient));

export const wardOrigins = () => [...new Set(inCare().slice(0, BEDS_SHOWN).flatMap(origins).filter(Boolean))].sort();

export function wardScreen() {
  const { health, kind } = state.ward;
  const beds = inCare();
  const hint = kind === "live" ? "A bed appears once it is admitted, or its first minute of data closes." : "";
  return [
    beds.length ? wall(beds) : h("p.empty", health.state === "starting" ? "Starting…" : `No patients. ${hint}`),
    beds.length > BEDS_SHOWN && h("p.empty", `Not shown: ${counted(beds.length - BEDS_SHOWN, "less urgent bed")}.`),
  ];
}

function wall(beds) {
  const shown = beds.slice(0, BEDS_SHOWN);
  const grid = gridFor(shown.length);
  const places = beds.map(({ place }) => place);
  const shared = ({ place }) => place && places.indexOf(place) !== places.lastIndexOf(place);
  const vars = { columns: grid.columns, font: `${grid.fontPx}px`, width: `${grid.widthPx}px`, height: `${grid.heightPx}px` };
  const rowsPassed = Math.floor(scrollY / grid.heightPx + 0.1);
  return h("div.wall", { key: "ward", vars: { footer: `${pinnedPx("footer")}px` } },
    h("div.ward", { class: grid.roomy ? "roomy" : "compact", vars }, shown.map((bed) => card(bed, shared(bed)))),
    grid.whole < shown.length && below(beds.slice(grid.whole + rowsPassed * grid.columns)));
}

function pinnedPx(selector) {
  const bar = document.querySelector(selector);
  return getComputedStyle(bar).position === "sticky" ? bar.offsetHeight : 0;
}

function gridFor(count) {
  const remPx = parseFloat(getComputedStyle(document.documentElement).fontSize);
  const widthPx = document.documentElement.clientWidth - 2 * MARGIN_REM * remPx;
  const heightPx = innerHeight - pinnedPx("header") - pinnedPx("footer") - 2 * MARGIN_REM * remPx - 1;
  const all = fit(count, widthPx, heightPx, remPx);
  return all.whole >= count ? all : fit(count, widthPx, heightPx - BELOW_REM * remPx, remPx);
}

/** Nobody scrolls a wall, so it says what is out of sight. */
function below(beds) {
  if (!beds.length) return h("div.below", h("button", { onclick: () => scrollTo(0, 0) }, "▲ Back to the sickest"));
  const alerting = beds.filter((bed) => bed.alerts.length > 0);
  const priority = alerting[0]?.alerts[0].priority;
  const onclick = () => scrollBy(0, 0.75 * innerHeight);
  return h("div.below", h("button", { class: priority, onclick },
    `▼ ${counted(beds.length, "more bed")} below, `, priority ? `${alerting.length} with alerts ${MARKS[priority]}` : "with no alerts"));
}
