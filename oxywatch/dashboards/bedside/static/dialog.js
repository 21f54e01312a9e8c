// Forms in a dialog, and entries that take one tap.

import { h } from "./dom.js";
import { changed, state } from "./link.js";
import { author, enter, errorWords, forgetTap, isRepeat, newId, rememberAuthor } from "./sending.js";
import "./taps.js";

const CHALLENGED = 409;

export function field(label, name, properties = {}) {
  const filled = properties.required && { pattern: ".*\\S.*", title: "Not only spaces" };
  const input = h("input", { name, autocomplete: "off", maxlength: 128, ...filled, ...properties });
  return h("label", h("span", label), input);
}

export function choice(label, name, options, chosen, required = true) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  const all = [...(chosen ? [] : [["", ""]]), ...Object.entries(options)].map(option);
  return h("label", h("span", label), h("select", { name, required }, all));
}

/**
 * `save` gets the filled fields, an `enter` that makes one entry however often it is tried, and the
 * fields that were edited, even to nothing. With `challenge`, saving stands by what it doubts.
 */
export function openForm({ heading, note, fields = [], action, save, challenge = "" }) {
  if (document.querySelector("dialog[open]")) return;
  const id = newId();
  const problem = h("p.problem", { role: "alert" }, challenge);
  const button = h("button.primary", action);
  const read = () => [...new FormData(form)].map(([name, text]) => [name, name === "password" ? text : text.trim()]);
  const contents = () => JSON.stringify(read().filter(([name]) => name !== "by"));
  let busy = false;

  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    const { by, ...values } = Object.fromEntries(read().filter(([, text]) => text));
    const edits = Object.fromEntries(read().filter(([name, text]) => name !== "by" && text !== opened[name]));
    const [sent, confirmed] = [contents(), challenged === contents()];
    rememberAuthor(by);
    busy = true;
    try {
      await save(values, (type, patient, given, more) => enter(type, patient, given, { id, confirmed, ...more }), edits);
      dialog.close();
    } catch (error) {
      challenged = error.status === CHALLENGED ? sent : null;
      problem.textContent = errorWords(error);
      oninput();
    }
    busy = false;
    changed();
  }

  function oninput() {
    button.textContent = challenged === contents() && !challenge ? "Keep it anyway" : action;
  }

  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const name = field("Your name", "by", { required: true, value: author(), readonly: Boolean(state.user) });
  const form = h("form", { onsubmit },
    h("h2", heading),
    note && h("p.note", note),
    h("div.fields", fields, name),
    problem,
    h("div.buttons", cancel, button));
  const opened = Object.fromEntries(read());
  let challenged = challenge ? contents() : null;
  const dialog = h("dialog", { "aria-label": heading }, form);
  form.oninput = oninput;
  // The browser is about to name another fault, which the last one would contradict.
  form.addEventListener("invalid", () => (problem.textContent = challenge), true);
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/** One tap, once the page knows whose it is. A failure stays on the screen until it is dismissed. */
export async function enterNow(heading, type, patient, fields) {
  const save = (_, send) => send(type, patient, fields);
  if (!author()) return openForm({ heading, action: "Save", save });
  if (isRepeat([type, patient, fields])) return;
  state.notice = "";
  try {
    await enter(type, patient, fields);
  } catch (error) {
    forgetTap();
    if (error.status === CHALLENGED) openForm({ heading, action: "Go ahead", save, challenge: errorWords(error) });
    else state.notice = `${heading} failed. ${errorWords(error)}`;
  }
  changed();
}
