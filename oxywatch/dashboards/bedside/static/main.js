// The frame around every screen: the run, the connection, sound, and which screen is shown.

import { h, update } from "./dom.js";
import { admit, setAuthor } from "./forms.js";
import { canWrite, changed, follow, isDisplay, isLive, listRuns, now, state, watch } from "./link.js";
import { MARKS, address } from "./parts.js";
import { missingStay, pastLink, pastScreen, stayLinks } from "./past.js";
import { patientScreen } from "./patient.js";
import { replayControls } from "./replay.js";
import { author } from "./sending.js";
import { sessionIsEnding, sessionNotice, signedIn } from "./session.js";
import { skippedCodes } from "./skipped.js";
import { sound, soundIsOn, toggleSound, wantsAttention } from "./sound.js";
import { wardOrigins, wardScreen } from "./ward.js";
import { bedName, clock, day, dotted, title } from "./words.js";

const RUNS_EVERY_MS = 15_000;
const SCROLL_MS = 150;
const KINDS = { live: "Live", simulation: "Simulation", replay: "Replay, not live" };
const TROUBLES = { starting: "Starting", behind: "Not live", down: "Not live" };
const SCREENS = {
  ward: () => [wardScreen(), !isDisplay() && skippedCodes()],
  patient: (patient, view) => [patientScreen(patient, view), !isDisplay() && state.beds.has(patient) && stayLinks(patient)],
  past: pastScreen,
};

const route = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const ready = () => state.ward && state.legend;

let queued = false;
let scrolled = null;

function render() {
  queued = false;
  const { patient, view, past } = route();
  const screen = patient ? "patient" : past === undefined ? "ward" : "past";
  const calling = ready() ? callingAlerts() : [];
  document.body.dataset.kind = state.ward?.kind ?? "";
  document.body.dataset.live = isLive();
  document.body.dataset.screen = screen;
  document.title = dotted(state.ward?.kind === "replay" && "Replay", !state.connected && (state.signedOut ? "Signed out" : "Disconnected"), "oxywatch");
  update(document.querySelector("header"), ready() && [bar(screen, patient, calling), replayControls()], trouble(), ...lesserTroubles(), sessionNotice(), notice(), ready() && pinned(patient));
  // Before the ward, which takes the room that the header and the footer leave.
  update(document.querySelector(".origins"), ready() && screen === "ward" && wardOrigins().map((text) => `${text} `));
  update(document.querySelector("main"), state.missing ? missingStay() : ready() && SCREENS[screen](patient, view));
  // A replay makes no sound, lest it be taken for a patient.
  if (state.ward?.kind !== "replay" && !state.missing) {
    sound([...calling.map(({ alert }) => alert.priority), (!isLive() || lesserTroubles().length > 0 || sessionIsEnding()) && "technical"]);
  }
}

function callingAlerts() {
  return state.ward.order
    .map((patient) => state.beds.get(patient))
    .flatMap((bed) => bed.alerts.filter((alert) => wantsAttention(alert, now())).map((alert) => ({ bed, alert })));
}

function bar(screen, patient, calling) {
  const { kind, run, playback } = state.ward;
  const elsewhere = screen !== "ward" && calling.find(({ bed }) => bed.patient !== patient);
  const onchange = ({ target }) => (location.hash = new URLSearchParams({ run: target.value }));
  return h("div.bar-top", { key: "bar" },
    h("a.brand", { href: address(), "aria-label": "oxywatch" }, h("img", { src: "static/icon.svg", alt: "" }), h("span", "oxywatch")),
    screen !== "ward" && h("a.button", { key: "back", href: address() }, "‹ Ward"),
    (kind !== "live" || isLive()) && h("span.kind", { key: "kind" }, KINDS[kind]),
    state.runs.length > 1 && !playback && !isDisplay() && h("select", { key: run, "aria-label": "Run", onchange },
      state.runs.map((name) => h("option", { key: name, value: name, selected: name === run }, name))),
    h("span.gap"),
    elsewhere && h("a.button.elsewhere", { key: elsewhere.alert.id, class: elsewhere.alert.priority, href: address(elsewhere.bed.patient) },
      h("span", `${MARKS[elsewhere.alert.priority]} ${bedName(elsewhere.bed)}`, h("span.what", `: ${title(elsewhere.alert.rule)}`))),
    screen === "ward" && !isDisplay() && pastLink(),
    screen === "ward" && canWrite() && h("button", { key: "admit", onclick: admit }, "Admit"),
    state.user && signedIn(state.user),
    !state.user && canWrite() && h("button.author", { key: "author", onclick: setAuthor }, author() || "Your name"),
    kind !== "replay" && h("button", { key: "sound", class: calling.length > 0 && !soundIsOn() ? "muted" : "", "aria-pressed": String(soundIsOn()), onclick: () => (toggleSound(), changed()) },
      soundIsOn() ? "Sound on" : "Sound off"),
    h("time", kind === "replay" && h("small", day(now()), " "), clock(now())));
}

/** The child's own alerts, once they have scrolled away. It lies over the page, so that it moves nothing. */
function pinned(patient) {
  const [bed, first] = [state.beds.get(patient), document.querySelector(".patient .alert")];
  if (!bed || !first || first.getBoundingClientRect().top >= document.querySelector("header").offsetHeight) return null;
  const chip = (alert) => h("span", { key: alert.id, class: `${alert.priority} ${wantsAttention(alert, now()) && !alert.end ? "calling" : ""}` },
    `${MARKS[alert.priority]} ${title(alert.rule)}`, alert.end && ", ended");
  return h("button.pinned", { key: "pinned", onclick: () => scrollTo(0, 0) }, h("b", bedName(bed)), bed.alerts.map(chip));
}

function trouble() {
  const banner = (heading, text) => h("div.trouble", { key: "trouble", role: "alert" }, h("strong", `◆ ${heading}`), " ", text);
  if (state.signedOut) {
    return banner("Signed out", ["This screen shows no alerts. ", h("button", { onclick: () => location.reload() }, "Sign in")]);
  }
  if (!state.connected) {
    return banner("Disconnected", `Nothing here is current. The server was last heard at ${clock(state.heardAt)}. Trying again.`);
  }
  const health = state.ward?.health;
  return health && health.state !== "live" && banner(TROUBLES[health.state], health.message);
}

/** Scoring goes on, but something that people may rely on does not. */
function lesserTroubles() {
  const troubles = (state.connected && state.ward?.health.troubles) || [];
  return troubles.map(({ message }) => h("div.trouble", { key: message, role: "alert" }, `◆ ${message}`));
}

function notice() {
  const onclick = () => ((state.notice = ""), changed());
  return state.notice && h("div.trouble", { key: "notice", role: "alert" }, state.notice, h("button", { onclick }, "Dismiss"));
}

function navigate() {
  follow(route().run ?? "");
  scrollTo(0, 0);
  changed();
}

// A microtask, not an animation frame, since a hidden tab must still sound.
watch(() => {
  if (!queued) queueMicrotask(render);
  queued = true;
});
addEventListener("hashchange", navigate);
addEventListener("resize", changed);
addEventListener("scroll", () => (scrolled ??= setTimeout(() => ((scrolled = null), changed()), SCROLL_MS)));
setInterval(() => state.connected && listRuns(), RUNS_EVERY_MS);
navigate();
