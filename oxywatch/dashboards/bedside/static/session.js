// Who is signed in, and the notice that comes before a session ends.

import { field, openForm } from "./dialog.js";
import { h } from "./dom.js";
import { askWhoIsSignedIn, isDisplay, state } from "./link.js";
import { MINUTE_MS, counted } from "./words.js";

const NOTICE_MS = 30 * MINUTE_MS;
/** Nobody sits at a wall, so its notice must stand for long enough to reach whoever has its password. */
const DISPLAY_NOTICE_MS = 7 * 24 * 60 * MINUTE_MS;
const TONE_MS = 5 * MINUTE_MS;

const leftMs = () => (state.user?.endsAt ?? Infinity) - Date.now();

export const sessionIsEnding = () => leftMs() < TONE_MS;

export function signedIn({ name, via }) {
  return h("form.user", { key: "user", method: "post", action: "sign-out" },
    h("span", name), via === "password" && h("button", "Sign out"));
}

export function sessionNotice() {
  if (leftMs() > (isDisplay() ? DISPLAY_NOTICE_MS : NOTICE_MS)) return null;
  const minutes = Math.max(1, Math.ceil(leftMs() / MINUTE_MS));
  const left = minutes > 120 ? counted(Math.floor(minutes / 60), "hour") : `${minutes} min`;
  return h("div.trouble", { key: "session", role: "alert" },
    `◆ This screen signs out in ${left}, and will then show no alerts.`,
    h("button", { onclick: staySignedIn }, "Stay signed in"));
}

/** In a dialog, so that the ward stays in view and keeps its sound. */
function staySignedIn() {
  openForm({
    heading: "Stay signed in",
    fields: [field("Password", "password", { type: "password", autocomplete: "current-password", maxlength: 256, required: true })],
    action: "Sign in",
    async save({ password }) {
      const body = new URLSearchParams({ name: state.user.name, password });
      const { type, status } = await fetch("sign-in", { method: "POST", body, redirect: "manual" }).catch(() => ({}));
      if (type !== "opaqueredirect") {
        throw new Error({ 401: "That password is wrong.", 429: "Too many tries. Wait a few minutes." }[status] ?? "The server cannot be reached.");
      }
      await askWhoIsSignedIn();
    },
  });
}
