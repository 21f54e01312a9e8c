"""Rules about the monitor's own sight: missing inputs, doubtful sizes and phases, and its bugs."""

import numpy as np

from oxywatch.models.garix.own_demand import SATURATED_BELOW_C, needed_oer
from oxywatch.monitor.alerts.profile import Threshold
from oxywatch.monitor.alerts.rule import IN_CARE, Condition, Rule
from oxywatch.monitor.alerts.watch import Watch
from oxywatch.monitor.chart.phases import LAPSE_MIN
from oxywatch.monitor.chart.spans import PUMP_PHASES
from oxywatch.monitor.derived import STAND_IN_WORDS, StandIn
from oxywatch.monitor.events import PHASES
from oxywatch.monitor.signals import SIGNALS

_ARREST_MEANS = " It means circulatory arrest on bypass, not cardiac arrest."
_FULL_FLOW_L_MIN_M2 = 1.8
_SUPPLY_INPUTS = {
    "ci_l_min_m2": "ci_l_min_m2",
    "hb_g_dl": "hb_g_dl",
    "sao2_pct": "used_sao2_pct",
    "temp_c": "used_temp_c",
}
_SURELY_SEEN_OER, _SENSOR_ERROR_PCT = 0.04, 3


def _supply_unknown(watch: Watch, _: Threshold) -> Condition:
    unknown = np.isnan(watch["do2i"] + watch["alert_demand_vo2i"])

    def explain(at: int) -> str:
        # Rows carry Hb for as long as it is good, which is not into a pump run.
        known = {name: watch[used] for name, used in _SUPPLY_INPUTS.items()}
        known["hb_g_dl"] = watch.measured("hb_g_dl")
        missing = [SIGNALS[name].label for name in known if np.isnan(known[name][at])]
        unsized = np.isnan(watch["ci_l_min_m2"][at]) and not np.isnan(watch["flow_l_min"][at])
        advice = " Enter weight and height." if unsized else ""
        return f"Supply cannot be judged: no {', '.join(missing) or 'full minute'}.{advice}"

    # A feed that is silent altogether is `feed_stale`, unless it never came.
    feeding = ~np.isnan(np.fmax(watch["flow_l_min"], watch["ci_l_min_m2"]))
    feeding |= ~np.isnan(np.fmax(watch.measured("sao2_pct"), watch.measured("map_mmhg")))
    return Condition(unknown & feeding, ~unknown, explain)


def _svo2_implausible(watch: Watch, _: Threshold) -> Condition | None:
    if not watch.has("svo2_pct"):
        return None
    gap_pct = watch["used_sao2_pct"] - watch["svo2_pct"]
    if (gap_pct > 0).all():
        return Condition(gap_pct <= 0, gap_pct > 0, str)
    # A cold child can live on dissolved oxygen, and leave haemoglobin full.
    least_oer = needed_oer(
        demand_vo2i=watch["alert_demand_vo2i"] / 2,
        do2i=watch["do2i"],
        dissolved_do2i=watch["dissolved_do2i"],
    )
    needs_hb = (least_oer > _SURELY_SEEN_OER) & ~np.isnan(watch["dissolved_do2i"])
    may_be_full = (watch["used_temp_c"] < SATURATED_BELOW_C) & ~needs_hb
    most_over_pct = np.where(may_be_full, _SENSOR_ERROR_PCT, 0)
    return Condition(
        gap_pct <= -most_over_pct,
        gap_pct > -most_over_pct,
        lambda _: "SvO2 reads at or above SaO2: check the sensors.",
    )


def _temp_probe_loose(watch: Watch, _: Threshold) -> Condition:
    loose = watch.measured("probe_loose") == 1

    def explain(at: int) -> str:
        reads = f"Temperature reads {watch['temp_c'][at]:.1f} °C, so its probe may have fallen out."
        if np.isnan(watch["temp_from"][at]):
            return f"{reads} Demand is unknown."
        source = STAND_IN_WORDS[StandIn(int(watch["temp_from"][at]))]
        return f"{reads} Demand uses {watch['used_temp_c'][at]:.1f} °C, {source}."

    return Condition(loose, ~loose & ~np.isnan(watch.measured("temp_c")), explain)


def _size_implausible(watch: Watch, _: Threshold) -> Condition:
    doubt = watch.chart.history.latest.size_doubt()
    doubted = np.full(len(watch.minute), doubt is not None)
    return Condition(doubted, ~doubted, lambda _: f"{doubt}. Indexed values depend on it.")


def _bypass_lapsed(watch: Watch, _: Threshold) -> Condition:
    lapsed = watch.placing.lapsed > 0
    message = f"Bypass was taken as over after {LAPSE_MIN} minutes without flow. Declare the phase."
    return Condition(lapsed, ~lapsed, lambda _: message)


def _suppression_long(watch: Watch, threshold: Threshold) -> Condition:
    elapsed_min = watch.minute - watch.placing.start + 1
    return Condition(
        elapsed_min > threshold.limit,
        elapsed_min <= threshold.limit,
        lambda at: (
            f"Supply alerts have been off for {elapsed_min[at]} minutes of declared "
            f"{PHASES[watch.placing.phase[at]].replace('_', ' ')}. Is that still the phase?"
        ),
    )


def _flow_undeclared(watch: Watch, threshold: Threshold) -> Condition:
    in_arrest = watch.placing.phase == PHASES.index("arrest")
    limit = np.where(in_arrest, threshold.limit, _FULL_FLOW_L_MIN_M2)
    ci = watch["ci_l_min_m2"]
    return Condition(
        ci > limit,
        ci <= limit,
        lambda at: f"Flow is {ci[at]:.1f} L/min/m², yet supply alerts are off. Declare the phase.",
    )


def _phase_doubted(watch: Watch, threshold: Threshold) -> Condition:
    unseen = watch.placing.doubted >= 0
    doubted = unseen | (watch.sent_after_discharge_min >= threshold.limit)

    def explain(at: int) -> str:
        if not unseen[at]:
            return "Values still come after discharge, so alerts go on. Is this child still here?"
        phase = PHASES[watch.placing.doubted[at]].replace("_", " ")
        meaning = _ARREST_MEANS if phase == "arrest" else ""
        return (
            f"{phase.capitalize()} was declared, but the data does not show it, so the bedside "
            f"alerts go on.{meaning} Declare the right phase."
        )

    return Condition(doubted, ~doubted, explain)


def _may_be_in_doubt(watch: Watch, _: Threshold) -> bool:
    return "discharged" in watch.phases or watch.placing.doubted.max() >= 0


def _scoring_failed(watch: Watch, _: Threshold) -> Condition:
    failed = np.isin(watch.minute, list(watch.failures))
    return Condition(
        failed,
        ~failed & watch.sampled,
        lambda at: f"This rule has failed and cannot alert: {watch.failures[watch.minute[at]]}.",
    )


TECHNICAL_RULES = (
    Rule("supply_unknown", ("bypass",), _supply_unknown),
    Rule("svo2_implausible", ("bypass",), _svo2_implausible),
    Rule(
        "temp_probe_loose",
        PUMP_PHASES,
        _temp_probe_loose,
        may_breach=lambda watch, _: watch.has("probe_loose"),
    ),
    Rule("size_implausible", IN_CARE, _size_implausible),
    Rule("bypass_lapsed", ("post_bypass",), _bypass_lapsed),
    Rule("arrest_long", ("arrest",), _suppression_long),
    Rule("cerebral_perfusion_long", ("cerebral_perfusion",), _suppression_long),
    Rule("flow_undeclared", ("arrest", "cerebral_perfusion"), _flow_undeclared),
    Rule("phase_doubted", PHASES, _phase_doubted, may_breach=_may_be_in_doubt),
)
SCORING_FAILED = Rule(
    "scoring_failed", PHASES, _scoring_failed, may_breach=lambda watch, _: bool(watch.failures)
)
