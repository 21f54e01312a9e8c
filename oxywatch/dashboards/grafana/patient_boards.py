"""The dashboards of one patient: bypass, oxygen balance, Glenn, lung and case review."""

from grafana_foundation_sdk.builders import table, timeseries
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import GraphDrawStyle
from grafana_foundation_sdk.models.dashboard import DynamicConfigValue

from oxywatch.dashboards.grafana import influxql as ql
from oxywatch.dashboards.grafana.columns import column
from oxywatch.dashboards.grafana.frame import opening, patient_dashboard
from oxywatch.dashboards.grafana.panels import (
    Panel,
    current,
    listing,
    log,
    note,
    phases,
    trend,
    with_age,
    with_limit,
    without,
    words,
)
from oxywatch.models.balance.parameters import BalanceModel
from oxywatch.monitor.alerts.profile import Profile
from oxywatch.monitor.chart.specimens import VENOUS_SITES
from oxywatch.monitor.derived import BALANCE_NEEDS, TIMERS
from oxywatch.monitor.gases.glenn_advice import LABELS

_SHOWN = (ql.PATIENT, ql.IN_RANGE)
_SITES = " OR ".join(f"\"site\" = '{site}'" for site in sorted(VENOUS_SITES))
_VENOUS = (*ql.STANDING["gases"], f"({_SITES})")


def bypass(profile: Profile) -> Dashboard:
    supply = ("do2i", "target_do2i", "oer", "svo2_pct", "ci_l_min_m2", "map_mmhg", "temp_c")
    totals = (
        "bypass_min",
        "arrest_min",
        "cerebral_min",
        "clamp_min",
        "deficit_min",
        "deficit_area",
    )
    extraction = trend("Extraction and its forecast", "oer", "oer_next", "oer_10", band="oer_next")
    temperatures = trend("Temperatures", "temp_c", "arterial_temp_c", "venous_temp_c")
    return patient_dashboard(
        "bypass",
        6,
        [
            *map(current, (*supply, "spo2_pct", "hb_g_dl", "hb_age_min", *totals)),
            phases(),
            _delivery(),
            extraction.description(
                "A forecast is drawn at the minute it was made, and assumes that settings are held."
            ),
            trend("Uptake and demand", "total_vo2i", "alert_demand_vo2i"),
            with_limit(trend("SvO2", "svo2_pct"), profile, "o2_svo2_low"),
            trend("Flow index", "ci_l_min_m2").span(8),
            trend("Hb, held between measurements", "hb_g_dl").span(8),
            with_limit(trend("MAP", "map_mmhg"), profile, "bypass_map_low").span(8),
            with_limit(temperatures, profile, "outlet_temp_high").span(8),
            _nirs(profile).span(8),
            _lactate(profile).span(8),
            _alerts(),
            _provenance("The shipped GARIX model was calibrated to published summaries"),
        ],
    )


def balance(profile: Profile) -> Dashboard:
    chances = ("p_svo2_below_40", "p_svo2_below_50")
    now = ("svo2_est_pct", "svo2_est_lo", "svo2_est_hi", *chances, "oer_est", "qp_qs", "spo2_pct")
    needs = words({str(code): (text, "text") for code, text in BALANCE_NEEDS.items()})
    gas = ("so2_pct", "predicted_so2_pct", "predicted_so2_lo", "predicted_so2_hi", "so2_error_pct")
    return patient_dashboard(
        "balance",
        24,
        [
            *map(current, now),
            _venous_saturation().span(24).height(11),
            trend("Chance of a low venous saturation", *chances).min(0).max(1).span(8),
            trend("Extraction", "oer_est", "oer_own").span(8),
            trend("Qp:Qs, where blood mixes", "qp_qs", band="qp_qs").min(0).span(8),
            _nirs(profile).span(8),
            trend("Heart rate", "hr_bpm").span(8),
            _lactate(profile).span(8),
            current("balance_needs").mappings([needs]).span(24).height(2),
            log("Venous gases", "gases", (*gas, "gap_pct", "oer"), *_VENOUS, *_SHOWN).span(12),
            _alerts().span(12),
            note(f"The shipped estimate: {BalanceModel().provenance.note}"),
        ],
    )


def glenn(profile: Profile) -> Dashboard:
    vitals = ("spo2_pct", "hr_bpm", "map_mmhg", "glenn_mmhg", "atrial_mmhg", "temp_c")
    causes = [f"present_{cause}" for cause in LABELS]
    explanation = (
        "not_ruled_out",
        "cannot_part",
        "measure_next",
        "drivers",
        "inputs",
        "not_assessed",
        "model",
    )
    pressures = trend("Pressures", "glenn_mmhg", "atrial_mmhg")
    return patient_dashboard(
        "glenn",
        24,
        [
            *(current(name).span(4) for name in vitals),
            _scores("glenn", *explanation).span(18),
            _scored_patients("glenn"),
            trend("That each cause is present", *causes, source="glenn").min(0).max(1),
            trend("That none of them is", "present_none", source="glenn").min(0).max(1),
            with_limit(trend("SpO2", "spo2_pct"), profile, "spo2_low"),
            trend("Saturations at each gas", "spo2_pct", "svc_so2_pct", source="glenn"),
            with_limit(pressures, profile, "glenn_pressure_high").span(8),
            trend("Heart rate", "hr_bpm").span(8),
            with_limit(trend("MAP", "map_mmhg"), profile, "map_low").span(8),
            _unscored("glenn").span(12),
            _alerts().span(12),
            _provenance("The shipped Glenn model was fitted to simulation"),
        ],
    )


def lung(profile: Profile) -> Dashboard:
    def estimate(name: str) -> timeseries.Panel:
        return trend(f"{column(name).label}, with its 90% interval", name, source="vq", band=name)

    vitals = ("spo2_pct", "fio2", "fio2_age_min", "hr_bpm", "map_mmhg", "temp_c")
    needs = "Needs PaN2, capnography or a second FiO2."
    return patient_dashboard(
        "lung",
        24,
        [
            *(current(name).span(4) for name in vitals),
            _scores("vq", "shunt_pct", "pf_ratio_mmhg", "inputs", "note", "model").span(18),
            _scored_patients("vq"),
            estimate("shunt_pct").min(0),
            estimate("venous_admixture_pct").min(0),
            estimate("log_sd").description(needs),
            estimate("mean_vq").description(needs),
            trend("PaO2/FiO2 of scored gases", "pf_ratio_mmhg", source="vq").span(8),
            trend("FiO2", "fio2").span(8),
            with_limit(trend("SpO2", "spo2_pct"), profile, "spo2_low").span(8),
            _gases(),
            _unscored("vq").span(12),
            _alerts().span(12),
            _provenance("The shipped lung model was fitted to simulation"),
        ],
    )


def review(profile: Profile) -> Dashboard:
    case = ("bed", "age_days", "weight_kg", "bsa_m2", "circulation", "limits", "profile")
    totals = (*TIMERS, "assessed_min", "deficit_min", "deficit_area", "worst_episode_min")
    board = patient_dashboard(
        "review",
        24,
        [
            log("Case, as amended", "cases", case, ql.PATIENT).height(5),
            phases(),
            _extremes().height(4),
            _delivery(),
            trend("Extraction", "oer", "needed_oer"),
            trend("Timers of each pump run", *TIMERS),
            trend("Deficit of each pump run", "deficit_area"),
            trend("Saturations", "spo2_pct", "svo2_pct").span(8),
            trend("Temperature", "temp_c").span(8),
            trend("MAP", "map_mmhg").span(8),
            _nirs(profile),
            _lactate(profile),
            _last_pump_run(totals),
            _alerts(),
            _gases(),
            log(
                "Events", "events", ("kind", "what", "text", "by", "reason", "replaced_by"), *_SHOWN
            ),
        ],
    )
    return board.refresh("1m")


def _delivery() -> timeseries.Panel:
    return trend("Delivery against its target", "do2i", "target_do2i").min(0)


def _venous_saturation() -> timeseries.Panel:
    title, label = "Venous saturation, with its 90% interval", "Venous gas"
    gases = ql.select([f'"so2_pct" AS "{label}"'], "gases", *_VENOUS, *_SHOWN)
    dots = {
        "custom.drawStyle": GraphDrawStyle.POINTS,
        "custom.pointSize": 11,
        "color": {"mode": "fixed", "fixedColor": "text"},
    }
    return (
        trend(title, "svo2_est_pct", "svo2_pct", "spo2_pct", band="svo2_est_pct")
        .with_target(ql.series(gases, ref_id="B"))
        .override_by_name(label, [DynamicConfigValue(*each) for each in dots.items()])
    )


def _nirs(profile: Profile) -> timeseries.Panel:
    panel = trend(
        "NIRS", "nirs_left_pct", "nirs_right_pct", "nirs_cerebral_pct", "nirs_somatic_pct"
    )
    return with_limit(panel, profile, "nirs_low")


def _lactate(profile: Profile) -> timeseries.Panel:
    return with_limit(trend("Lactate", "lactate_mmol_l", source="gases"), profile, "lactate_high")


def _alerts() -> table.Panel:
    columns = "priority", "message", "end", "acknowledged_by", "retracted"
    return log("Alerts", "alerts", columns, *_SHOWN)


def _gases() -> table.Panel:
    names = ("site", "ph", "po2_mmhg", "pco2_mmhg", "so2_pct", "hb_g_dl", "lactate_mmol_l")
    return log("Gases", "gases", names, *ql.STANDING["gases"], *_SHOWN)


def _scores(source: str, *names: str) -> table.Panel:
    panel = log("Scores, the newest first", source, names, *ql.STANDING[source], *_SHOWN)
    return with_age(panel, "Drawn")


def _unscored(source: str) -> table.Panel:
    condition = "\"status\" != 'scored'"
    panel = log("Gases without a score", source, ("status", "reason"), condition, *_SHOWN)
    return with_age(panel, "Drawn")


def _scored_patients(source: str) -> table.Panel:
    conditions = (ql.RUN, *ql.STANDING[source], ql.IN_RANGE)
    query = ql.select(['last("status")'], source, *conditions, then='GROUP BY "patient"')
    panel = listing("Patients with a score", query).with_transformation(without("last")).span(6)
    return opening(with_age(panel, "Drawn"), "patient", "lung" if source == "vq" else source)


def _extremes() -> table.Panel:
    worst = {"do2i": "min", "svo2_pct": "min", "hb_g_dl": "min", "temp_c": "min", "oer": "max"}
    shown = [column(name) for name in worst]
    terms = [f'{worst[one.name]}("{one.name}") AS "{one.label}"' for one in shown]
    query = ql.select(terms, "minutes", "\"phase\" = 'bypass'", *_SHOWN)
    title = "On whole-body bypass in this range: the lowest minutes, and the highest OER"
    return listing(title, query, formats=shown).with_transformation(without("Time"))


def _last_pump_run(totals: tuple[str, ...]) -> table.Panel:
    shown = [column(name) for name in ("pump_run", *totals)]
    query = ql.select(shown, "minutes", '"pump_run" > 0', *_SHOWN, then=ql.NEWEST)
    return listing("Totals of the last pump run in this range", query, formats=shown).height(4)


def _provenance(origin: str) -> Panel:
    return note(f"{origin}, and has not been validated on patients.")
