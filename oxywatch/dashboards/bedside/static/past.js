// Every kept stay: a search, and the ways into a stay's report and its replay.

import { h } from "./dom.js";
import { changed, request, state } from "./link.js";
import { address } from "./parts.js";
import { MINUTE_MS, counted, dated, duration } from "./words.js";

const TYPING_MS = 250;
const LATELY_SHOWN = 50;
const FIELDS = [["name", "Name", "search"], ["bed", "Bed", "search"], ["from", "From", "date"], ["to", "To", "date"]];

const typed = { name: "", bed: "", from: "", to: "" };
let [found, problem, asking, timer] = [null, "", null, 0];

export const pastLink = () => h("a.button", { key: "past", href: "#past" }, "Past stays");

export const missingStay = () => h("p.empty", "This stay is not kept. ", pastLink());

/** The stays may have changed since the screen was last open. */
addEventListener("hashchange", () => (asking = null));

export function pastScreen() {
  if (!asking) search();
  const onsubmit = (event) => (event.preventDefault(), search());
  return h("section.past", { key: "past" },
    h("h1", "Past stays"),
    h("form", { role: "search", onsubmit }, FIELDS.map(field), h("button.primary", "Search")),
    h("p", { role: "status", class: problem && "problem" }, problem || summary()),
    // A discharge by mistake must be within reach even while the store is not.
    problem && h("nav.buttons", { "aria-label": "Lately discharged" },
      state.ward.departed.slice(0, LATELY_SHOWN).map((patient) => h("a.button", { href: address(patient) }, patient))),
    found && h("ul", { key: "stays" }, found.stays.map(stayRow)),
    found?.total > found?.page_size && pages());
}

/** Under a patient's screen. */
export function stayLinks(patient) {
  const { run } = state.ward;
  const replayed = run.match(/^stay:([^:]*):/)?.[1];
  const links = replayed ? report(decodeURIComponent(replayed), patient) : [report(run, patient), replay(run, patient)];
  return h("nav.stay-links.buttons", { key: "stay-links", "aria-label": "This stay" }, links);
}

function search(skip = 0) {
  clearTimeout(timer);
  const query = { name: typed.name, bed: typed.bed, skip };
  // A day runs from midnight to midnight where the reader is.
  const [since, before] = [new Date(`${typed.from}T00:00`), new Date(`${typed.to}T24:00`)];
  if (typed.from && !Number.isNaN(+since)) query.since_ms = +since;
  if (typed.to && !Number.isNaN(+before)) query.before_ms = +before;
  const mine = request("past", query).then((answer) => [answer, ""], (error) => [null, `No stays can be listed. ${error.message}`]);
  asking = mine;
  mine.then((outcome) => {
    if (asking === mine) [found, problem] = outcome;
    changed();
  });
}

function field([name, label, type]) {
  const draw = (input) => {
    if (input.oninput) return;
    input.value = typed[name];
    input.oninput = () => {
      typed[name] = input.value;
      clearTimeout(timer);
      timer = setTimeout(search, TYPING_MS);
    };
  };
  return h("label", label, h("input.drawn", { name, type, maxlength: 128, autocomplete: "off", draw }));
}

function summary() {
  if (!found) return "Searching…";
  const { total, skipped, stays } = found;
  if (!total) return Object.values(typed).some(Boolean) ? "No stay fits this search." : "No stay is kept yet.";
  return total > stays.length ? `${skipped + 1}–${skipped + stays.length} of ${counted(total, "stay")}` : counted(total, "stay");
}

function stayRow({ run, patient, first_ms: firstMs, last_ms: lastMs, beds }) {
  const onTheWard = run === state.ward.run && state.beds.has(patient);
  return h("li", { key: `${run} ${patient}`, "data-patient": patient },
    h("strong", onTheWard ? h("a", { href: address(patient) }, patient) : patient, run !== state.legend.run && h("small", ` in the run ${run}`)),
    h("span", beds.join(" → ") || "No bed"),
    h("span", `${dated(firstMs)}, for ${duration(lastMs - firstMs + MINUTE_MS)}`),
    h("span.buttons", report(run, patient), replay(run, patient)));
}

/** A button at the last page stays in place, so that it keeps the keyboard's focus. */
function pages() {
  const { total, skipped, page_size: size } = found;
  const turn = (label, skip) => {
    const possible = skip > -size && skip < total;
    return h("button", { "aria-disabled": String(!possible), onclick: () => possible && search(Math.max(skip, 0)) }, label);
  };
  return h("nav.buttons", { key: "pages", "aria-label": "Pages" }, turn("‹ Newer", skipped - size), turn("Older ›", skipped + size));
}

// Each opens a tab of its own, so that this one goes on showing and sounding the ward's alerts.
const opening = (label, patient, href) =>
  h("a.button", { href, target: "_blank", rel: "noopener", "aria-label": `${label} of ${patient}, in a new tab` }, label);

function report(run, patient) {
  const timezone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return opening("Report", patient, `api/past/report?${new URLSearchParams({ run, patient, timezone })}`);
}

function replay(run, patient) {
  const name = `stay:${encodeURIComponent(run)}:${encodeURIComponent(patient)}`;
  return opening("Replay", patient, `#${new URLSearchParams({ run: name, patient })}`);
}
