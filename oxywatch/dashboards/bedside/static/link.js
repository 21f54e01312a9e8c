// The page's knowledge of one run, and its connection to the server.

import { MINUTE_MS } from "./words.js";

const SILENCE_MS = 5000;
const RETRY_MS = 2000;
/** How many times as long as an answer took, a playing replay waits before it asks again. */
const RESTS = 4;

export const state = {
  legend: null,
  runs: [],
  ward: null,
  beds: new Map(),
  readings: new Map(),
  overdueMs: new Map(),
  /** By the browser's own clock, when the server was last heard. */
  heardAt: Date.now(),
  connected: true,
  /** Null where nobody signs in. */
  user: null,
  signedOut: false,
  /** The stay to replay was never kept, or has been forgotten. */
  missing: false,
  notice: "",
  /** A replay has been asked for another time or speed, and has yet to answer. */
  winding: false,
};

let source = null;
let followed = null;
/** In a replay with controls, the time and speed from which a new connection goes on. */
let place = {};
let triedAt = 0;
let listener = () => {};

export const changed = () => listener();
export const isLive = () => state.connected && state.ward?.health.state === "live";
export const canWrite = () =>
  state.connected && state.ward && state.ward.kind !== "replay" && (!state.user || state.user.role === "clinician");
/** A wall display sees the ward, and no patient's record. */
export const isDisplay = () => state.user?.role === "display";

/** Ages go on growing while the server is silent. */
export const now = () => state.ward.now_ms + (state.connected ? 0 : Date.now() - state.heardAt);

/** The last value of a column. `value` is null unless it may be shown as current. */
export function reading(bed, name) {
  const [sample, minute] = [state.readings.get(bed.patient)?.[name], bed.values[name]];
  const last = sample && (!minute || sample[1] >= minute[1]) ? sample : minute;
  if (!last) return { value: null, timeMs: null };
  const freshMin = (state.legend.columns[name] ?? state.legend.columns.do2i).fresh_min;
  // A device with a slow clock is still sending, though every stamp is old. The age shown is the stamp's.
  const slow = bed.alerts.some(({ rule, end }) => rule === "clock_behind" && !end);
  const sinceMs = Math.max(last[1], (slow && last.cameMs) || 0);
  const fresh = isLive() && now() - sinceMs <= freshMin * MINUTE_MS;
  return { value: fresh ? last[0] : null, timeMs: last[1] };
}

/** Whether a value has missed its own rhythm. One that is worked out is as late as its feed. */
export function isLate(bed, name) {
  if (state.legend.held.includes(name)) return false;
  const overdueMs = state.overdueMs.get(bed.patient) ?? {};
  const feed = state.legend.pump_phases.includes(bed.phase) ? ["flow_l_min", "ci_l_min_m2"] : Object.keys(overdueMs);
  const sampled = name in (state.readings.get(bed.patient) ?? {});
  const judged = (sampled ? [name] : feed).filter((each) => each in overdueMs);
  return judged.length > 0 && judged.every((each) => now() > overdueMs[each]);
}

export const current = (bed, name) => reading(bed, name).value;

export async function request(path, query = {}, body = undefined) {
  const options = body && {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("The server cannot be reached.");
  });
  if (response.ok) return response.status === 204 ? null : response.json();
  const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(detail), { status: response.status });
}

export function follow(run) {
  if (run === followed) return;
  [followed, place] = [run, {}];
  Object.assign(state, { ward: null, missing: false, heardAt: Date.now() });
  connect();
}

export function wind(at, speed) {
  place = { at, speed };
  state.winding = true;
  connect();
}

/** A connection can hang without ever failing, so silence alone counts as its loss. */
export function watch(onChange) {
  listener = onChange;
  let parked = false;
  setInterval(() => {
    if (state.missing) return;
    // A replay out of sight gives up its connection, since the live ward's tab shares the same six.
    const wasParked = parked;
    parked = document.hidden && state.ward?.playback;
    if (parked || wasParked) {
      state.heardAt = Date.now();
      return parked ? source.close() : connect();
    }
    const silent = Date.now() - state.heardAt > SILENCE_MS;
    if (silent) state.connected = false;
    const waitMs = source.readyState === EventSource.CLOSED ? RETRY_MS : SILENCE_MS;
    if (!state.connected && Date.now() - triedAt > waitMs) connect();
    if (!state.connected) changed();
  }, 500);
}

export async function listRuns() {
  state.runs = await request("runs").catch(() => state.runs);
  changed();
}

/** A failed stream does not say why, so this also tells a sign-out from a lost server. */
export async function askWhoIsSignedIn() {
  try {
    const user = await request("user");
    if (user?.ends_in_ms) user.endsAt = Date.now() + user.ends_in_ms;
    Object.assign(state, { user, signedOut: false });
  } catch (error) {
    if (error.status !== 401) return;
    Object.assign(state, { user: null, signedOut: true, ward: null });
    document.querySelector("dialog")?.close();
  }
  changed();
}

async function askWhetherKept(run) {
  const missing = await request("ward", { run }).then(() => false, ({ status }) => status === 404);
  if (missing && run === followed) Object.assign(state, { missing, ward: null, connected: true });
  changed();
}

/** Gives each reading that is seen to arrive a `cameMs`: the last time that it had not. */
function noteReadings(patient, readings) {
  const known = state.readings.get(patient) ?? {};
  for (const [name, sample] of Object.entries(readings)) {
    sample.cameMs = known[name] && sample[1] > known[name][1] ? state.ward?.now_ms : known[name]?.cameMs;
  }
  state.readings.set(patient, readings);
}

function connect() {
  source?.close();
  triedAt = Date.now();
  source = new EventSource(`api/updates?${new URLSearchParams({ ...(followed && { run: followed }), ...place })}`);
  let first = true;
  source.addEventListener("renew", connect);
  askWhoIsSignedIn();
  source.onerror = () => {
    source.close();
    state.connected = false;
    if (followed.startsWith("stay:")) askWhetherKept(followed);
    changed();
  };
  source.onmessage = ({ data }) => {
    const ward = JSON.parse(data);
    if (first) {
      state.beds.clear();
      state.readings.clear();
      state.overdueMs.clear();
      request("legend").then((legend) => (state.legend = legend), () => source.onerror()).then(changed);
      listRuns();
      first = false;
    }
    for (const bed of ward.beds) state.beds.set(bed.patient, bed);
    for (const [patient, readings] of Object.entries(ward.readings)) noteReadings(patient, readings);
    for (const [patient, times] of Object.entries(ward.overdue_ms)) state.overdueMs.set(patient, times);
    const known = new Set([...ward.order, ...ward.departed]);
    for (const patient of state.beds.keys()) {
      if (!known.has(patient)) [state.beds, state.readings, state.overdueMs].forEach((each) => each.delete(patient));
    }
    if (ward.playback) place = { at: ward.now_ms, speed: ward.playback.speed };
    Object.assign(state, { ward, connected: true, heardAt: Date.now(), winding: false });
    changed();
  };
}

/**
 * Gives a function that returns the last answer about a bed, and asks again when the bed or the
 * query has changed. It never returns one patient's answer for another.
 */
export function remembered(path) {
  let held = { who: null };
  return (bed, query = {}) => {
    const who = { run: state.ward.run, patient: bed.patient };
    const [whose, asked] = [JSON.stringify(who), JSON.stringify(query)];
    if (held.who !== whose || held.asked !== asked) held = { who: whose, asked, answer: null };
    const mine = held;
    if (mine.bed !== bed && !mine.busy && state.connected) {
      mine.busy = true;
      const askedAt = Date.now();
      // A fast replay of a long stay would else keep the server, and so the live ward, busy.
      const rest = () => setTimeout(() => ((mine.busy = false), changed()), RESTS * (Date.now() - askedAt));
      request(path, { ...who, ...query, ...(state.ward.playback && { at: state.ward.now_ms }) }).then(
        (answer) => {
          Object.assign(mine, { answer, bed, busy: state.ward?.playback?.speed > 0, error: null });
          if (mine.busy) rest();
          changed();
        },
        (error) => {
          Object.assign(mine, { answer: null, error: error.message });
          setTimeout(() => (mine.busy = false), RETRY_MS);
        },
      );
    }
    return { answer: mine.answer, error: mine.error };
  };
}
