// The second half of a double tap lands on whatever the first has put there, so it is swallowed.

const SETTLING_MS = 700;
const ACTS = "button, a, .bed";
const REPEATABLE = '[data-panel="what-if"], [aria-label="Pages"], [aria-label="Replay"], .below';

let timer = null;
/** Whether a key has just worked a control, and no other key has come since. */
let pressed = false;

const settling = () => document.body.classList.contains("settling");

/** A finger meets a shield, which `entries.css` puts where it last tapped. A key meets this. */
function onclick(event) {
  if (!event.target.closest(ACTS) || event.target.closest(REPEATABLE)) return;
  const keyed = event.detail === 0;
  if (keyed && pressed) {
    event.preventDefault();
    event.stopPropagation();
    return;
  }
  pressed = keyed;
  document.body.classList.toggle("settling", !keyed);
  document.body.style.setProperty("--tap-x", `${event.clientX}px`);
  document.body.style.setProperty("--tap-y", `${event.clientY}px`);
  clearTimeout(timer);
  timer = setTimeout(() => {
    pressed = false;
    document.body.classList.remove("settling");
  }, SETTLING_MS);
}

function onkeydown(event) {
  if (event.key !== "Enter" && event.key !== " ") pressed = false;
  else if (event.repeat && (event.key === "Enter" || event.target.matches("button"))) event.preventDefault();
}

addEventListener("click", onclick, { capture: true });
addEventListener("keydown", onkeydown, { capture: true });
addEventListener("input", () => (pressed = false), { capture: true });
// Nor does the shield take the focus from a form that has just opened.
addEventListener("mousedown", (event) => settling() && event.target.matches("body, dialog") && event.preventDefault());
