// One patient: who they are, their alerts and phase, and then the theatre or intensive care screen.

import { enterNow } from "./dialog.js";
import { h } from "./dom.js";
import * as forms from "./forms.js";
import { intensiveScreen } from "./intensive.js";
import { canWrite, remembered, state } from "./link.js";
import { address, alertRow, caseFacts, inTheatre, onPump } from "./parts.js";
import { record } from "./record.js";
import { theatreScreen } from "./theatre.js";
import { PHASES, bedName, dotted, number } from "./words.js";

const VIEWS = { theatre: "Theatre view", intensive: "ICU view" };
const ACTIONS = {
  "Enter gas": forms.enterGas,
  "Correct weight": forms.correctWeight,
  "Bed and limits": forms.amendCase,
  Note: forms.addNote,
  Discharge: forms.discharge,
};

const IN_THEATRE = [
  "pre_bypass", "bypass", "arrest", "cerebral_perfusion", "weaning", "ultrafiltration", "post_bypass", "transport", "ecmo",
];
const ELSEWHERE = ["pre_bypass", "transport", "icu", "ecmo"];
const ONLY_IN_A_RUN = ["arrest", "cerebral_perfusion", "weaning"];
const THEATRE_BED = /theat|operating|^\s*(or|ot)\s*-?\s*\d/i;

const askStay = remembered("stay");
/** Until something says otherwise the phase is intensive care, so only the bed's name can tell. */
const waitsInTheatre = (bed) => bed.phase === "icu" && !bed.phase_declared_ms && THEATRE_BED.test(bed.case.bed ?? "");

export function patientScreen(patient, chosenView) {
  const bed = state.beds.get(patient);
  if (!bed) return h("p.empty", "No such patient is here. ", h("a", { href: address() }, "Back to the ward"));
  const view = chosenView ?? (inTheatre(bed) || waitsInTheatre(bed) ? "theatre" : "intensive");
  const { answer: stay, error } = askStay(bed);
  const { height_cm: height, bsa_m2: bsa } = bed.case;
  const tab = ([name, label]) => h("a.button", { href: address(patient, name), "aria-current": name === view && "page" }, label);
  return h("div.patient", { key: `${state.ward.run} ${patient}` },
    h("div.identity", { key: "identity" },
      h("div.who",
        h("h1", bedName(bed)),
        h("span.facts", dotted(patient, caseFacts(bed), height && `${height} cm`, bsa && `BSA ${number(bsa, 2)} m²`,
          bed.phase === "discharged" && "Discharged")),
        bed.phase !== "discharged" && h("span.phase", PHASES[bed.phase])),
      h("nav.segments", Object.entries(VIEWS).map(tab)),
      canWrite() && h("div.buttons", Object.entries(ACTIONS).map(([label, open]) => h("button", { onclick: () => open(bed) }, label)))),
    // Above the alerts, so that a new alert never moves a phase under a finger.
    phaseBar(bed, stay, view === "theatre" || inTheatre(bed)),
    h("div.alerts", { key: "alerts", role: "log" }, bed.alerts.map((alert) => alertRow(bed, alert))),
    stay
      ? [(view === "theatre" ? theatreScreen : intensiveScreen)(bed, stay), record(bed, stay)]
      : h("p.empty", error ?? "Loading…"));
}

/** Within a place the buttons never move. "Earlier…" offers every phase. */
function phaseBar(bed, stay, theatre) {
  // A second tap has nothing to add. Transport expires, so there it asks for more time.
  const stands = (phase) => phase === bed.phase && bed.phase_declared_ms && phase !== "transport";
  const button = (phase) => h("button", {
    key: phase,
    "aria-pressed": String(phase === bed.phase),
    disabled: !canWrite() || (ONLY_IN_A_RUN.includes(phase) && !onPump(bed)),
    onclick: () => stands(phase) || enterNow(`Declaring ${PHASES[phase]}`, "phase", bed.patient, { phase }),
  }, PHASES[phase]);
  return h("div.phases.segments", { key: "phases", role: "group", "aria-label": "Phase" },
    h("small", "Declare phase"),
    (theatre ? IN_THEATRE : ELSEWHERE).map(button),
    canWrite() && h("button.minor", { onclick: () => forms.declareEarlier(bed, stay?.events ?? []) }, "Earlier…"));
}
