// The controls of a replay that this page plays at its own pace: pause, speed and a slider.

import { h } from "./dom.js";
import { state, wind } from "./link.js";
import { MINUTE_MS, dated, duration } from "./words.js";

const SPEEDS = [1, 10, 60, 300, 1800];
const SETTLE_MS = 120;

let speed = 60;
/** While the slider is being moved, the timer that will follow it. */
let moving = null;

export function replayControls() {
  const { playback, now_ms: nowMs } = state.ward;
  if (!playback) return null;
  const { start_ms: startMs, end_ms: endMs, speed: playing } = playback;
  const toggle = () => (playing ? wind(nowMs, 0) : wind(nowMs < endMs ? nowMs : startMs, speed));
  const onchange = ({ target }) => ((speed = Number(target.value)), playing && wind(nowMs, speed));
  if (playing && !state.winding) speed = playing;
  const draw = (select) => select.value === String(speed) || (select.value = speed);
  return h("div.replay", { key: "replay", role: "group", "aria-label": "Replay" },
    h("button.primary", { onclick: toggle }, playing ? "Pause" : "Play"),
    h("select.drawn", { "aria-label": "Speed", onchange, draw }, SPEEDS.map((each) => h("option", { value: each }, `${each}×`))),
    slider(playback, nowMs),
    h("small", h("b", dated(nowMs)), `, ${duration(nowMs - startMs)} into ${duration(endMs - startMs)}. `,
      "It shows what was known then, but a value that was recalculated shows as corrected."));
}

/** It counts minutes, so that an arrow key moves by one. */
function slider({ start_ms: startMs, end_ms: endMs, speed: playing }, nowMs) {
  const minutes = (timeMs) => Math.ceil((timeMs - startMs) / MINUTE_MS);
  const draw = (input) => {
    if (!moving && !state.winding) input.value = minutes(nowMs);
    input.oninput = () => {
      clearTimeout(moving);
      const timeMs = Math.min(startMs + input.value * MINUTE_MS, endMs);
      moving = setTimeout(() => ((moving = null), wind(timeMs, playing)), SETTLE_MS);
    };
  };
  return h("input.drawn", { type: "range", min: 0, max: minutes(endMs), "aria-label": "Time", "aria-valuetext": dated(nowMs), draw });
}
