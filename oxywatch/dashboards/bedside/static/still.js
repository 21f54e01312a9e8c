// Lists keep still after a tap or a key, so that a second one cannot land on another patient or alert.

const STILL_MS = 2000;

const shown = new Map();
let touchedAt = 0;
for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => (touchedAt = Date.now()));

export function keptStill(list, ranked) {
  const kept = Date.now() - touchedAt < STILL_MS ? (shown.get(list) ?? []).filter((each) => ranked.includes(each)) : [];
  shown.set(list, [...new Set([...kept, ...ranked])]);
  return shown.get(list);
}
