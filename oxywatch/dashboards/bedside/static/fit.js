// The grid that shows every bed in the largest type, or as many as can still be read.

/** Cards' sizes, in ems. `ward.css` draws a card to suit them. */
const ROOMY = { width: 21, height: 24 };
const COMPACT = { width: 20.5, height: 15.6 };
const LARGEST = { width: 27, height: 29 };
const LEAST_PX = 13;

/** `remPx` is the size of the page's other text. `whole` is how many cards are in view. */
export function fit(count, widthPx, heightPx, remPx) {
  const room = (columns, rows, fontPx) => ({
    columns, fontPx, whole: columns * rows,
    widthPx: Math.min(widthPx / columns, LARGEST.width * fontPx),
    heightPx: Math.min(heightPx / rows, LARGEST.height * fontPx),
  });
  const largest = (card) => {
    const grids = Array.from({ length: count }, (_, at) => {
      const [columns, rows] = [at + 1, Math.ceil(count / (at + 1))];
      return room(columns, rows, Math.min(widthPx / columns / card.width, heightPx / rows / card.height, 1.25 * remPx));
    });
    // Of two with the same type, the one with fewer empty places, and then the wider.
    return grids.reduce((best, grid) => ((grid.fontPx - best.fontPx || best.whole - grid.whole) >= 0 ? grid : best));
  };
  const roomy = largest(ROOMY);
  if (roomy.fontPx >= 0.9 * remPx) return { ...roomy, roomy: true };
  const columns = Math.max(1, Math.floor(widthPx / (COMPACT.width * LEAST_PX)));
  // A phone is scrolled in any case, and is better read in its own type.
  const leastPx = columns > 1 ? LEAST_PX : Math.min(remPx, widthPx / COMPACT.width);
  const compact = largest(COMPACT);
  if (compact.fontPx >= leastPx) return compact;
  const rows = Math.max(1, Math.floor(heightPx / (COMPACT.height * leastPx)));
  const cellPx = Math.max(heightPx / rows, COMPACT.height * leastPx);
  return { ...room(columns, rows, Math.min(widthPx / columns / COMPACT.width, cellPx / COMPACT.height)), heightPx: cellPx };
}
