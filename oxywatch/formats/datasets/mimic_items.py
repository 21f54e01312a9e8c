"""The MIMIC-III items that oxywatch reads, from both CareVue and MetaVision."""

from collections.abc import Mapping
from typing import NamedTuple

from oxywatch.monitor.signals import SIGNALS

SPECIMEN_TYPE = "50800"


class Item(NamedTuple):
    signal: str
    event: str
    unit: str
    site: str | None
    rank: int
    number: str


# Each signal's items, best first; a colon adds a unit that is not the signal's own. Left out are
# skin temperatures, those that CareVue calculates, and Fick outputs, which assume a VO2.
_GROUPS: Mapping[tuple[str, str | None], Mapping[str, str]] = {
    ("vitals", None): {
        "hr_bpm": "211 220045",
        "spo2_pct": "646 220277",
        "map_mmhg": "52 220052 225312 6702 3324 3318 456 220181 3312 3320 3314 3322 3316",
        "sbp_mmhg": "51 220050 225309 6701 3325 3319 455 220179 3313 3321 3315 3323 3317",
        "dbp_mmhg": "8368 220051 225310 8555 8508 8505 8441 220180 8502 8506 8503 8507 8504",
        "etco2_mmhg": "228640 1817",
        "cvp_mmhg": "113 220074",
        "temp_c": "226329 676 223762 678:°F 223761:°F 3654:°F 3652:°F",
        "svo2_pct": "664 223772",
        "fio2": "190 223835 3420 3422",
        "mean_airway_cmh2o": "444 224697",
        "cardiac_output_l_min": "90 220088 224842",
    },
    ("case", None): {
        "weight_kg": "762 226512 763 224639 3580 3693 3723",
        "height_cm": "920:in 226730 226707:in 4188",
    },
    ("gas", None): {
        "ph": "50820",
        "po2_mmhg": "50821",
        "pco2_mmhg": "50818",
        "so2_pct": "50817",
        "fio2": "50816",
        "hb_g_dl": "50811 51222 814 220228",
        "hct_pct": "50810 51221 813 220545",
        "lactate_mmol_l": "50813 818 1531 225668",
    },
    ("gas", "arterial"): {
        "ph": "780 1126 223830",
        "po2_mmhg": "779 220224",
        "pco2_mmhg": "778 220235",
        "so2_pct": "834 220227",
    },
    ("gas", "mixed_venous"): {"po2_mmhg": "822", "so2_pct": "823 225674"},
    ("gas", "other"): {"ph": "860 220274", "po2_mmhg": "859 226063", "pco2_mmhg": "858 226062"},
}

ITEMS: Mapping[str, Item] = {
    number: Item(signal, event, unit or SIGNALS[signal].unit, site, rank, number)
    for (event, site), signals in _GROUPS.items()
    for signal, entries in signals.items()
    for rank, (number, _, unit) in enumerate(entry.partition(":") for entry in entries.split())
}
NEWBORN_ITEMS = {**ITEMS, "834": ITEMS["646"]._replace(rank=2, number="834")}
"""The newborns' unit charted its oximeters as SaO2."""
MISLABELLED = {"4188"}
"""A newborn's length is in cm, though its rows say inches."""
