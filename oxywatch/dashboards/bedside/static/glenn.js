// The Glenn score: each cause's chance, what cannot be told apart, and what to measure next.

import { h } from "./dom.js";
import { enterReadings, setCirculation, setCvpLine } from "./forms.js";
import { canWrite, state } from "./link.js";
import { seen } from "./parts.js";
import { bar, scorePanel } from "./scores.js";
import { percent } from "./words.js";

/** What the page can supply of the inputs that an unscored gas lacks. */
function remediesFor(bed, score) {
  if (bed.case.circulation !== "glenn") return { "Set circulation": setCirculation };
  // A score holds the inputs that were found, once its gas is one that the model takes.
  const lacks = (...names) => "svc_so2_pct" in score && !names.some((name) => name in score);
  return {
    ...(lacks("glenn_mmhg") && seen(bed, "cvp_mmhg") && { "Set CVP line": setCvpLine }),
    ...((lacks("glenn_mmhg") || lacks("spo2_pct", "sao2_pct")) && { "Enter readings": enterReadings }),
  };
}

/** The likeliest first. A score from release 0.1.0 has only the shares of the five. */
function causesOf(score) {
  const chance = (cause) => score[`present_${cause}`] ?? score[`p_${cause}`] * (1 - score.p_none);
  return Object.entries(state.legend.causes)
    .map(([cause, label]) => ({ cause, label, heading: state.legend.columns[`present_${cause}`].label, chance: chance(cause) }))
    .filter(({ chance }) => chance >= 0)
    .sort((a, b) => b.chance - a.chance);
}

const noCause = (score) => score.present_none ?? score.p_none;
const inQuestion = (score) => (noCause(score) >= 0.5 ? [] : score.not_ruled_out.split("; "));

export function glennLine(score) {
  if (noCause(score) >= 0.5) return `No cause found ${percent(noCause(score))}`;
  const [first] = causesOf(score);
  const others = inQuestion(score).length - 1;
  return `${first.heading} ${percent(first.chance)}${others ? `, and ${others} more not ruled out` : ""}`;
}

export function glennPanel(bed) {
  const button = ([label, open]) => canWrite() && h("button", { onclick: () => open(bed, bed.glenn) }, label);
  const remedies = (score) => h("div.buttons", Object.entries(remediesFor(bed, score)).map(button));
  return scorePanel("glenn", "Glenn: causes of hypoxaemia", bed.glenn, "It needs a gas from the SVC: use “Enter gas”.", (score) => [
    h("small", "Chance that each is present. There may be two, so they need not add up. Grey is unlikely."),
    h("div.bars", causesOf(score).map(({ cause, label, heading, chance }) =>
      h("div", { key: cause, class: !inQuestion(score).includes(label) && "unlikely" },
        bar(cause, heading, percent(chance), { from: 0, to: chance })))),
    h("p", "Chance that none of these is present: ", h("b", percent(noCause(score)))),
    score.cannot_part && h("p.doubt", score.cannot_part),
    score.measure_next && h("p.next", h("b", score.cannot_part ? "Measure next: " : "To confirm: "), score.measure_next),
    h("dl.facts",
      h("dt", "Points to it"), h("dd", score.drivers),
      h("dt", "Inputs, at the draw"), h("dd", score.inputs),
      h("dt", "Not assessed"), h("dd", score.not_assessed)),
    h("div.buttons", button(["Enter readings", enterReadings])),
  ], remedies);
}
