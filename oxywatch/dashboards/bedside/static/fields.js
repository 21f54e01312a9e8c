// The numbers and times that forms ask for, and how what was typed is read.

import { field } from "./dialog.js";
import { detailWords } from "./entry.js";
import { now, request, state } from "./link.js";
import { MINUTE_MS, bedName, clock, title } from "./words.js";

const ROOM_AIR_PCT = 21; // a smaller number may be a flow in litres

export const whose = (bed) => `${bedName(bed)} (${bed.patient})`;

// Text, not a number input, which would drop a mistyped value without a word.
export const amount = (label, name, more) =>
  field(label, name, { inputmode: "decimal", pattern: "\\s*(\\d+([.,]\\d+)?|[.,]\\d+)\\s*", title: "A number", ...more });
export const numeric = (text) => Number(text.replace(",", "."));

/** An emptied field gives null. */
export function numbers(values) {
  const read = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, text ? numeric(text) : null]));
  if (read.fio2 >= ROOM_AIR_PCT && read.fio2 <= 100) read.fio2 /= 100;
  return read;
}

export function measured(name, more) {
  const { label, unit } = state.legend.columns[name];
  if (name === "fio2") return amount("FiO2 (0.21 to 1, or %)", name, more);
  return amount(unit ? `${label} (${unit})` : label, name, more);
}

/** `own` is by rule. Each label gains the profile's limit once the server has told it. */
export function limitFields(bed, own) {
  const pattern = "\\s*(\\d{1,4}([.,]\\d+)?|[.,]\\d+)\\s*";
  const rules = Object.keys(own);
  const fields = rules.map((rule) => amount(title(rule), rule, { value: own[rule], pattern }));
  const tell = (usual) => rules.forEach((rule, at) => fields[at].firstChild.append(` (profile ${usual[rule]})`));
  // Saving says so if the server cannot be reached.
  request("limits", { patient: bed.patient }).then(tell, () => {});
  return fields;
}

/** Two fields, `at` and `ago`, of which `timeOf` reads the one that was filled. */
export function when(label, time, unless = "Now") {
  const shape = { inputmode: "decimal", pattern: "\\s*([01]?\\d|2[0-3])[:.,h]?[0-5]\\d\\s*", title: "A time, such as 08:05" };
  return [
    field(`${label} at (hh:mm)`, "at", { ...shape, value: time && clock(time), placeholder: unless }),
    amount("or minutes ago", "ago", { maxlength: 6 }),
  ];
}

/** A clock time is the last that has passed. Undefined where neither field was edited. */
export function timeOf({ at, ago }) {
  if (at && ago) throw new Error("Give a time or minutes ago, not both.");
  if (!at) return ago ? new Date(now() - numeric(ago) * MINUTE_MS) : undefined;
  const digits = at.replace(/\D/g, "");
  const time = new Date(now());
  time.setHours(Number(digits.slice(0, -2)), Number(digits.slice(-2)), 0, 0);
  if (time > now() + MINUTE_MS) time.setDate(time.getDate() - 1);
  return time;
}

/** Gives a check of a form's details, which stops it once if a colleague has since changed the same ones. */
export function unlessOvertaken(bed) {
  const ownLimits = (facts) => JSON.parse(facts.limits ?? "{}");
  const differing = (mine, old, latest) =>
    Object.keys(mine).filter((name) => mine[name] !== undefined && old[name] !== latest[name]).map((name) => [name, latest[name] ?? null]);
  let seen = bed.case;
  return (fields) => {
    const [{ limits = {}, ...details }, old] = [fields, seen];
    seen = state.beds.get(bed.patient)?.case ?? old;
    const theirLimits = differing(limits, ownLimits(old), ownLimits(seen));
    const theirs = [...differing(details, old, seen), ...(theirLimits.length ? [["limits", Object.fromEntries(theirLimits)]] : [])];
    if (theirs.length) throw new Error(`Meanwhile someone has changed: ${detailWords(Object.fromEntries(theirs))}. Save again to replace it.`);
    return fields;
  };
}

/** So that saving an untouched form makes no entry. */
export function changes(edits) {
  if (!Object.keys(edits).length) throw new Error("Nothing was changed.");
  return edits;
}
