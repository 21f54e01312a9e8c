// How numbers, times and names read on the screen.

export const MINUTE_MS = 60_000;
export const DASHES = "– –";

export const PHASES = {
  pre_bypass: "Pre-bypass",
  bypass: "Bypass",
  arrest: "Arrest",
  cerebral_perfusion: "Cerebral perfusion",
  weaning: "Weaning",
  ultrafiltration: "Ultrafiltration",
  post_bypass: "Post-bypass",
  transport: "Transport",
  icu: "Intensive care",
  ecmo: "ECMO",
  discharged: "Discharged",
};
export const CIRCULATIONS = {
  biventricular: "Biventricular",
  glenn: "Glenn",
  fontan: "Fontan",
  mixing: "Mixing",
};
export const SITES = { arterial: "Arterial", svc: "SVC", mixed_venous: "Mixed venous", other: "Other" };

const TERMS = {
  o2: "O2", spo2: "SpO2", sao2: "SaO2", svo2: "SvO2", map: "MAP", nirs: "NIRS", temp: "temperature",
  hr: "heart rate", cvp: "CVP", ph: "pH", pco2: "PCO2", pao2: "PaO2", so2: "saturation", hb: "Hb",
  ecmo: "ECMO",
};
const CLOCK = new Intl.DateTimeFormat([], { hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat([], { day: "numeric", month: "short" });
const YEAR = new Intl.DateTimeFormat([], { day: "numeric", month: "short", year: "numeric" });

export const number = (value, decimals = 0) => (value == null ? DASHES : value.toFixed(decimals).replace(/^-(?=[0.]+$)/, ""));
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const clock = (time) => CLOCK.format(new Date(time));
export const day = (time) => DAY.format(new Date(time));
export const dated = (time) => `${YEAR.format(new Date(time))} ${clock(time)}`;
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** A rule's or a mark's name. */
export function title(name) {
  const words = name.split("_").map((word) => TERMS[word] ?? word).join(" ");
  return words.startsWith("pH") ? words : capital(words);
}

/** The time, with its day unless that is today. */
export function moment(time, nowMs) {
  return day(time) === day(nowMs) ? clock(time) : `${day(time)} ${clock(time)}`;
}

/** Where there is room for only one of them. */
export const clockOrDay = (time, nowMs) => (nowMs - time < 20 * 60 * MINUTE_MS ? clock(time) : day(time));

/** The monitor knows no time zone, so its messages give times in UTC. */
export const localTimes = (text, nowMs) =>
  text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (time) => (Number.isNaN(Date.parse(time)) ? time : moment(time, nowMs)));

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (seconds < 60) return `${seconds} s`;
  if (minutes < 120) return `${minutes} min`;
  if (minutes < 2880) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return `${Math.floor(minutes / 1440)} days`;
}

export const ago = (time, nowMs) => `${duration(nowMs - new Date(time))} ago`;

/** A model never has grounds to say 0 or 100. */
export function percent(probability) {
  if (probability < 0.005) return "<1%";
  return probability >= 0.995 ? ">99%" : `${Math.round(100 * probability)}%`;
}

export function age(days) {
  if (days < 61) return counted(Math.floor(days), "day");
  return days < 731 ? `${Math.floor(days / 30.4375)} months` : `${Math.floor(days / 365.25)} years`;
}

export const bedName = (bed) => bed.case.bed ?? bed.patient;

export function modelOrigin(version) {
  const origin = version.includes("-simulated-") ? "Fitted to simulation only" : "A site's own fit";
  return `${origin}; never validated on patients.`;
}
