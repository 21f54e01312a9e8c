// Charts, by uPlot. Lines are never smoothed, and a gap stays a gap.

import { h } from "./dom.js";
import { state } from "./link.js";
import uPlot from "./vendor/uPlot.esm.js";
import { PHASES, clock, day, number } from "./words.js";

const FONT = getComputedStyle(document.body).fontFamily;
/** A canvas knows no rem, and a 4K screen's type is twice a laptop's. */
const ZOOM = Math.max(1, parseFloat(getComputedStyle(document.body).fontSize) / 17);
const px = (size) => Math.round(size * ZOOM);
const AXIS = {
  stroke: "#93a1b3",
  font: `${px(14)}px ${FONT}`,
  grid: { stroke: "#ffffff10", width: 1 },
  ticks: { show: false },
};
const PHASE_TINTS = {
  bypass: "#5eead40d", arrest: "#c49bff2b", cerebral_perfusion: "#79a8ff1f", transport: "#ffffff12",
  ecmo: "#5eead40d", weaning: "#f0b4291a",
};
const ALERT_INKS = { high: "#ff4d4f", medium: "#ffd23f", low: "#45d8e6", technical: "#93a1b3" };
const DAY_MS = 86_400_000;

const charts = new Map();
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) charts.get(target)?.plot.setSize(sizeOf(target));
});

/** A line in the look of its column. */
export function line(name, more = {}) {
  const { label, colour, decimals } = state.legend.columns[name];
  return { name, label, stroke: colour, decimals, ...more };
}

/**
 * `data` gives `{time_ms, [line's name]: values}`, and is called only when `version` changes.
 * `stay` adds its phases and alerts. `least` is a range that the y axis always covers.
 * `band` names the high and low lines of an interval, and `levels` are marked across the chart.
 */
export function timeChart({ key, lines, data, version, range, stay, least, band, levels = [], labelled }) {
  const ends = band?.map((name) => 1 + lines.findIndex((l) => l.name === name));
  const tint = band && `${lines[ends[0] - 1].stroke}40`;
  const options = (chart) => ({
    ms: 1,
    padding: [labelled ? 20 : 8, 20, 0, 0].map(px),
    scales: { x: { range: () => chart.range }, y: { range: (_, low, high) => padded(low, high, least) } },
    axes: [{ ...AXIS, size: px(28), space: px(80), values: timeLabels }, { ...AXIS, size: px(48), space: px(24) }],
    cursor: { y: false, drag: { x: false }, sync: { key: "time" }, points: { size: 7 } },
    bands: band && [{ series: ends, fill: tint }],
    hooks: {
      drawClear: [(plot) => annotate(plot, chart.stay, labelled)],
      drawAxes: [(plot) => markLevels(plot, levels), (plot) => band && loneIntervals(plot, ends, tint)],
    },
  });
  const columns = () => {
    const table = data();
    return [table.time_ms, ...lines.map(({ name }) => table[name] ?? table.time_ms.map(() => null))];
  };
  return chart({ key, lines, options, columns, version, range, stay });
}

export function distributionChart(distribution) {
  const lines = [
    { name: "flow", label: "Blood flow", stroke: "#ff7b72", fill: "#ff7b7222", decimals: 2 },
    { name: "ventilation", label: "Ventilation", stroke: "#56d4dd", decimals: 2 },
    { name: "narrowest_flow", label: "Flow, at each end of logSD's interval", stroke: "#ff7b72", dash: [4, 5], width: 1, decimals: 2 },
    { name: "widest_flow", stroke: "#ff7b72", dash: [4, 5], width: 1 },
  ];
  const options = () => ({
    padding: [8, 20, 0, 0].map(px),
    scales: { x: { time: false, distr: 3, range: [0.01, 100] } },
    axes: [
      { ...AXIS, size: px(28), splits: [0.01, 0.1, 1, 10, 100], filter: (_, s) => s, values: (_, s) => s.map(String) },
      { ...AXIS, size: px(48) },
    ],
    cursor: { y: false, drag: { x: false } },
  });
  const columns = () => [distribution.vq, ...lines.map(({ name }) => distribution[name])];
  return chart({ key: "distribution", lines, options, columns, version: [distribution], range: [] });
}

function chart({ key, lines, options, columns, version, range, stay }) {
  function draw(element) {
    const known = charts.get(element);
    const stale = known && [...version].some((part, at) => part !== known.version[at]);
    const moved = known && String(range) !== String(known.range);
    const mine = Object.assign(known ?? {}, { version, range, stay });
    if (!known) open(element, mine, lines, options(mine), columns());
    else if (stale || moved) mine.plot.setData(stale ? columns() : mine.plot.data);
  }
  const swatch = ({ name, label, stroke, dash, dot }) =>
    label && h("span", { class: dot ? "dot" : dash && "dashed", vars: { ink: stroke } }, label, h("b.drawn", { "data-line": name, draw() {} }));
  return h("figure.chart", { key: `${key} ${lines.map((l) => l.name)}`, "data-chart": key },
    h("figcaption", lines.map(swatch)),
    h("div.plot.drawn", { draw }));
}

function open(element, mine, lines, options, data) {
  for (const [other, { plot }] of charts) {
    if (other.isConnected) continue;
    plot.destroy();
    resizing.unobserve(other);
    charts.delete(other);
  }
  const series = lines.map(({ stroke, fill, dash, dotted = false, dot = 7, width = 2.5 }) => ({
    stroke, fill, dash: dash?.map(px), width: width * ZOOM,
    points: { show: () => dotted, size: px(dot), fill: stroke, filter: width && !dotted ? lonePoints : null },
  }));
  const readOut = ({ cursor, data: values }) => lines.forEach(({ name, decimals }, at) => {
    const text = element.parentNode.querySelector(`[data-line=${name}]`);
    if (text) text.textContent = cursor.idx == null ? "" : number(values[at + 1][cursor.idx], decimals);
  });
  const hooks = { ...options.hooks, setCursor: [readOut] };
  const all = { ...options, ...sizeOf(element), series: [{}, ...series], legend: { show: false }, hooks };
  mine.plot = new uPlot(all, data, element);
  charts.set(element, mine);
  resizing.observe(element);
}

const sizeOf = (element) => ({ width: element.clientWidth, height: element.clientHeight });

/** Hourly charting has no neighbours to draw a line to. */
function lonePoints(plot, at) {
  const values = plot.data[at];
  const lone = [];
  values.forEach((value, i) => {
    if (value != null && values[i - 1] == null && values[i + 1] == null) lone.push(i);
  });
  return lone.length ? lone : null;
}

/** A band needs neighbours too, so a lone interval is drawn as a bar. */
function loneIntervals(plot, [high, low], tint) {
  const { ctx, data, scales } = plot;
  const y = (value) => plot.valToPos(value, "y", true);
  const half = 5 * uPlot.pxRatio;
  ctx.save();
  ctx.fillStyle = tint;
  for (const at of (lonePoints(plot, high) ?? []).filter((each) => data[0][each] >= scales.x.min)) {
    const top = y(data[high][at]);
    ctx.fillRect(plot.valToPos(data[0][at], "x", true) - half, top, 2 * half, y(data[low][at]) - top);
  }
  ctx.restore();
}

function markLevels(plot, levels) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { strokeStyle: AXIS.stroke, lineWidth: uPlot.pxRatio });
  ctx.setLineDash([4 * uPlot.pxRatio, 6 * uPlot.pxRatio]);
  ctx.beginPath();
  for (const y of levels.map((level) => plot.valToPos(level, "y", true))) {
    ctx.moveTo(bbox.left, y);
    ctx.lineTo(bbox.left + bbox.width, y);
  }
  ctx.stroke();
  ctx.restore();
}

function padded(low, high, least) {
  const [bottom, top] = [Math.min(low ?? Infinity, least[0]), Math.max(high ?? -Infinity, least[1])];
  const margin = 0.08 * (top - bottom);
  return [bottom >= 0 ? Math.max(0, bottom - margin) : bottom - margin, top + margin];
}

function timeLabels(_, splits, axis, space, stepMs) {
  return splits.map((ms) => (stepMs >= DAY_MS || clock(ms) === "00:00" ? day(ms) : clock(ms)));
}

function annotate(plot, stay, labelled) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio * ZOOM;
  const x = (ms) => Math.min(Math.max(plot.valToPos(ms, "x", true), bbox.left), bbox.left + bbox.width);
  const lastMs = stay.series.time_ms.at(-1) + 60_000;
  ctx.save();
  Object.assign(ctx, { font: `${13 * scale}px ${FONT}`, textAlign: "left", textBaseline: "bottom" });
  stay.phases.forEach(([startMs, phase], at) => {
    const [left, right] = [x(startMs), x(stay.phases[at + 1]?.[0] ?? lastMs)];
    ctx.fillStyle = PHASE_TINTS[phase] ?? "transparent";
    ctx.fillRect(left, bbox.top, right - left, bbox.height);
    ctx.fillStyle = "#93a1b3";
    const fits = ctx.measureText(PHASES[phase]).width + 10 * scale < right - left;
    if (labelled && fits) ctx.fillText(PHASES[phase], left + 2 * scale, bbox.top - 2 * scale);
  });
  for (const priority of labelled ? [...state.legend.priorities].reverse() : []) {
    ctx.fillStyle = ALERT_INKS[priority];
    for (const { start, end } of stay.alerts.filter((alert) => alert.priority === priority)) {
      const [left, right] = [x(Date.parse(start)), x(end ? Date.parse(end) : Math.max(lastMs, Date.parse(start) + 30_000))];
      ctx.fillRect(left, bbox.top + bbox.height - 5 * scale, right - left, 5 * scale);
    }
  }
  ctx.restore();
}
