// Sends what people enter, and offers for a while to take it back.

import { h, update } from "./dom.js";
import { briefWords } from "./entry.js";
import { request, state } from "./link.js";
import { plain } from "./parts.js";
import { bedName, capital } from "./words.js";

const AUTHOR = "oxywatch.author";
const OFFERED_MS = 30_000;
const REPEAT_MS = 3_000;

const bar = document.body.appendChild(h("div.undo", { role: "status" }));
let timer = null;
let takeBack = null;
let lastTap = {};

export function author() {
  return state.user?.name ?? sessionStorage.getItem(AUTHOR) ?? (state.ward?.kind === "simulation" ? "Demo user" : "");
}

export const rememberAuthor = (name) => sessionStorage.setItem(AUTHOR, name);
export const newId = () => [...crypto.getRandomValues(new Uint32Array(2))].map((part) => part.toString(36)).join("");

export function errorWords({ message }) {
  const words = plain(message);
  return words.startsWith("pH") ? words : capital(words);
}

/**
 * Sending again with the same `id` makes no second entry. `was` is the entry that this one corrects
 * or withdraws, and is what undoing it brings back.
 */
export async function enter(type, patient, fields, { id = newId(), was, ...more } = {}) {
  const bed = state.beds.get(patient);
  await post(type, patient, { replaces: was?.id, ...fields, entry_id: id }, more);
  const words = briefWords(fields.withdrawn ? was : { type, fields }, bed?.alerts ?? []);
  const told = `${bed ? bedName(bed) : fields.bed ?? patient}: ${words}`;
  const undoing = { ...(was?.fields ?? { withdrawn: true }), replaces: id, entry_id: newId(), reason: was ? "Restored by Undo" : "Undone" };
  const undo = () => post(type, patient, undoing, { time: was?.time, confirmed: true });
  offer(was ? `${told} ${fields.withdrawn ? "withdrawn" : "corrected"}` : told, undo);
}

function post(type, patient, fields, more) {
  return request("entries", {}, { type, patient, fields, by: author(), run: state.ward.run, ...more });
}

/** Whether this tap has just been made. A slow server may not yet have shown it. */
export function isRepeat(tap) {
  const [said, atMs] = [JSON.stringify(tap), performance.now()];
  if (said === lastTap.said && atMs - lastTap.atMs < REPEAT_MS) return true;
  lastTap = { said, atMs };
  return false;
}

export const forgetTap = () => (lastTap = {});

function offer(words, undo) {
  const onclick = async () => {
    takeBack = null;
    forgetTap();
    await undo().then(() => show(`Undone. ${words}`), (error) => offer(`Not undone. ${errorWords(error)}`, undo));
  };
  show(words, onclick);
}

function show(words, undo = null) {
  takeBack = undo;
  update(bar, words && [
    h("span", words),
    undo && h("button.primary", { key: "undo", "aria-keyshortcuts": "Control+Z", onclick: () => takeBack?.() }, "Undo"),
    h("button", { key: "close", "aria-label": "Close", onclick: () => show("") }, "✕"),
  ]);
  clearTimeout(timer);
  if (words) timer = setTimeout(() => show(""), undo ? OFFERED_MS : OFFERED_MS / 6);
}

addEventListener("keydown", (event) => {
  const typing = event.target.matches("input") || document.querySelector("dialog[open]");
  if (event.key === "z" && (event.ctrlKey || event.metaKey) && !typing) takeBack?.();
});
