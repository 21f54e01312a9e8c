"""A unit of any size, with every kind of card in it."""

from tests.dashboards.bedside.screens import Serving
from tests.stories import GAS, PUMP, event, infant
from tests.streams.embedded.clocked import Clocked

MINUTES = 12
WELL = {"hr_bpm": 128, "spo2_pct": 98, "map_mmhg": 62, "temp_c": 36.9}
NEWBORN = {"age_days": 5, "weight_kg": 3.2, "height_cm": 50, "circulation": "mixing"}
GLENN = {"spo2_pct": 76, "glenn_mmhg": 21, "atrial_mmhg": 6, "nirs_left_pct": 55}
HALF_A_GAS = {"site": "arterial", "ph": 7.4}
COLLAPSED = {"spo2_pct": 52, "map_mmhg": 24, "hr_bpm": 205, "nirs_left_pct": 30}


def child(patient, bed, case=None, signs=None, until=MINUTES, flow=None, gas=None):
    about = {"patient": patient}
    events = [infant(bed=bed, **about, **case or {})]
    for minute in range(until):
        sway = {"hr_bpm": WELL["hr_bpm"] + minute % 5, "spo2_pct": 97 + minute // 3 % 2}
        events.append(event("vitals", minute, **about, **WELL | sway | (signs or {})))
        if flow:
            events.append(event("cpb", minute, **about, **PUMP | {"ci_l_min_m2": flow}))
    return events + ([event("gas", 6, **about, **gas)] if gas else [])


def send_a_unit(unit, beds):
    """`p1` is by far the sickest, and in the last bed by name."""
    kinds = [
        lambda p, n: child(p, f"ICU {n}"),
        lambda p, n: child(p, f"ICU {n}", signs={"spo2_pct": 88}),
        lambda p, n: child(p, f"Theatre {n}", flow=2.7),
        lambda p, n: child(p, f"ICU {n}", NEWBORN, {"spo2_pct": 80, "nirs_left_pct": 58}),
        lambda p, n: child(p, f"ICU {n}", until=MINUTES - 2),
        lambda p, n: child(p, f"Cardiac high dependency, side room {n}", gas=GAS | {"fio2": 0.5}),
        lambda p, n: child(p, f"Hybrid theatre {n}", signs={"map_mmhg": 22}, flow=1.1),
        lambda p, n: child(
            p, f"ICU {n}", {"circulation": "glenn"}, GLENN,
            gas={"site": "svc", "so2_pct": 48, "hb_g_dl": 15},
        ),
        lambda p, n: child(p, f"ICU {n}", until=3),
        lambda p, n: child(p, f"ICU {n}", signs={"nirs_left_pct": 72}, gas=HALF_A_GAS),
    ]  # fmt: skip
    sickest = child("p1", "Ward 9", signs=COLLAPSED, gas=GAS | {"lactate_mmol_l": 11})
    others = [kinds[n % len(kinds)](f"child-{n:02}", n + 1) for n in range(beds - 1)]
    unit.send(sickest, *others)
    unit.until(MINUTES + 0.1)


def serving_a_unit(folder, beds):
    """The body of a fixture that gives the page's address."""
    unit = Clocked(folder)
    send_a_unit(unit, beds)
    serving = Serving(unit.host)
    yield serving.url
    serving.stop()
    unit.host.close()
