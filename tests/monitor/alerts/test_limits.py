"""Each limit, for each kind of patient: where it fires, and where its episode ends."""

import pytest

from tests.monitor.alerts.courses import (
    DO2I_PER_FLOW,
    TABLED,
    WARM_DEMAND,
    admitted,
    episodes,
    every_minute,
    readings,
    table,
)
from tests.stories import alerts, event, infant, phase, scored, vitals

# A value at the limit is quiet, and one past it fires. A value at `ends` ends the episode, and one
# short of it does not. `who` is an age in days, or a circulation, or nothing that is known.
LIMITS = """
rule                 phase      signal           who            fires  limit  ends
o2_supply_low        bypass     need_pct         unknown        above  35     32
o2_svo2_low          bypass     svo2_pct         180            below  60     63
o2_svo2_low          bypass     svo2_pct         mixing         below  60     63
o2_do2i_low          bypass     do2i             180            below  280    290
pump_stopped         bypass     ci_l_min_m2      180            below  0.3    0.4
ecmo_flow_low        ecmo       ci_l_min_m2      180            below  1.2    1.3
sao2_low             bypass     sao2_pct         180            below  90     92
sao2_low             bypass     sao2_pct         mixing         below  90     92

spo2_low             icu        spo2_pct         unknown        below  90     92
spo2_low             icu        spo2_pct         biventricular  below  90     92
spo2_low             icu        spo2_pct         fontan         below  85     87
spo2_low             icu        spo2_pct         glenn          below  73     75
spo2_low             icu        spo2_pct         mixing         below  70     72

svo2_low             icu        svo2_pct         unknown        below  55     58
svo2_low             icu        svo2_pct         biventricular  below  55     58
svo2_low             icu        svo2_pct         fontan         below  55     58
svo2_low             icu        svo2_pct         glenn          below  40     43
svo2_low             icu        svo2_pct         mixing         below  40     43

map_low              icu        map_mmhg         0              below  35     38
map_low              icu        map_mmhg         30.9           below  35     38
map_low              icu        map_mmhg         31             below  40     43
map_low              icu        map_mmhg         365.9          below  40     43
map_low              icu        map_mmhg         366            below  48     51
map_low              icu        map_mmhg         4382.9         below  48     51
map_low              icu        map_mmhg         4383           below  55     58
map_low              icu        map_mmhg         unknown        below  55     58

bypass_map_low       bypass     map_mmhg         0              below  25     28
bypass_map_low       bypass     map_mmhg         30.9           below  25     28
bypass_map_low       bypass     map_mmhg         31             below  35     38
bypass_map_low       bypass     map_mmhg         365.9          below  35     38
bypass_map_low       bypass     map_mmhg         366            below  40     43
bypass_map_low       bypass     map_mmhg         4382.9         below  40     43
bypass_map_low       bypass     map_mmhg         4383           below  45     48
bypass_map_low       bypass     map_mmhg         unknown        below  45     48

map_high             icu        map_mmhg         0              above  80     75
map_high             icu        map_mmhg         30.9           above  80     75
map_high             icu        map_mmhg         31             above  100    95
map_high             icu        map_mmhg         4382.9         above  100    95
map_high             icu        map_mmhg         4383           above  120    115
map_high             icu        map_mmhg         unknown        above  120    115

nirs_low             icu        nirs_left_pct    unknown        below  50     53
nirs_low             icu        nirs_right_pct   biventricular  below  50     53
nirs_low             icu        nirs_left_pct    fontan         below  50     53
nirs_low             icu        nirs_right_pct   glenn          below  40     43
nirs_low             icu        nirs_left_pct    mixing         below  40     43
nirs_drop            icu        left_fall_pct    180            above  20     16
nirs_drop            icu        right_fall_pct   mixing         above  20     16

hr_low               icu        hr_bpm           0              below  90     95
hr_low               icu        hr_bpm           30.9           below  90     95
hr_low               icu        hr_bpm           31             below  80     85
hr_low               icu        hr_bpm           365.9          below  80     85
hr_low               icu        hr_bpm           366            below  60     65
hr_low               icu        hr_bpm           2191.9         below  60     65
hr_low               icu        hr_bpm           2192           below  52     57
hr_low               icu        hr_bpm           4382.9         below  52     57
hr_low               icu        hr_bpm           4383           below  45     50
hr_low               icu        hr_bpm           unknown        below  45     50

hr_high              icu        hr_bpm           0              above  190    182
hr_high              icu        hr_bpm           365.9          above  190    182
hr_high              icu        hr_bpm           366            above  175    167
hr_high              icu        hr_bpm           2191.9         above  175    167
hr_high              icu        hr_bpm           2192           above  155    147
hr_high              icu        hr_bpm           4382.9         above  155    147
hr_high              icu        hr_bpm           4383           above  140    132
hr_high              icu        hr_bpm           unknown        above  190    182

spo2_high            icu        spo2_pct         mixing         above  91     89
cvp_high             icu        cvp_mmhg         biventricular  above  16     14
cvp_high             icu        cvp_mmhg         mixing         above  16     14
cvp_high             icu        cvp_mmhg         glenn          above  19     17
cvp_high             icu        cvp_mmhg         fontan         above  19     17
atrial_pressure_high icu        atrial_mmhg      180            above  15     13
nirs_somatic_low     icu        nirs_somatic_pct fontan         below  45     48
nirs_somatic_low     icu        nirs_somatic_pct glenn          below  38     41
nirs_somatic_low     icu        nirs_somatic_pct mixing         below  38     41
ph_low               icu        ph               180            below  7.2    7.23
ph_high              icu        ph               180            above  7.6    7.57
pco2_high            icu        pco2_mmhg        180            above  70     65
pco2_low             icu        pco2_mmhg        180            below  22     25
pao2_low             icu        po2_mmhg         biventricular  below  50     53
pao2_low             icu        po2_mmhg         fontan         below  43     46
pao2_low             icu        po2_mmhg         glenn          below  30     33
pao2_low             icu        po2_mmhg         mixing         below  30     33
arterial_so2_low     icu        so2_pct          biventricular  below  85     87
arterial_so2_low     icu        so2_pct          fontan         below  80     82
arterial_so2_low     icu        so2_pct          glenn          below  68     70
arterial_so2_low     icu        so2_pct          mixing         below  65     67
venous_so2_low       icu        svc_so2_pct      fontan         below  50     53
venous_so2_low       icu        svc_so2_pct      glenn          below  40     43
venous_so2_low       icu        svc_so2_pct      mixing         below  40     43
hb_low               icu        hb_g_dl          biventricular  below  7      7.3
hb_low               icu        hb_g_dl          fontan         below  9      9.3
hb_low               icu        hb_g_dl          glenn          below  9      9.3
hb_low               icu        hb_g_dl          mixing         below  9      9.3

glenn_pressure_high  icu        glenn_mmhg       glenn          above  18     17
lactate_high         icu        lactate_mmol_l   180            above  4      3.7
temp_high            icu        temp_c           180            above  38.5   38.2
temp_low             icu        temp_c           180            below  35     35.3
outlet_temp_high     bypass     arterial_temp_c  180            above  37     36.9
temp_gradient        bypass     cooling_by_c     180            above  10     9
temp_gradient        bypass     warming_by_c     180            above  10     9
rewarming_gradient   bypass     warming_by_c     180            above  4      3.5
flow_undeclared      arrest     ci_l_min_m2      180            above  0.5    0.5
flow_undeclared      cerebral_perfusion  ci_l_min_m2  180       above  1.8    1.8
"""
ELSEWHERE = {
    "chart/test_weaning.py": {"o2_wean_svo2_low"},
    "test_trends.py": {"o2_supply_falling", "o2_uptake_rising", "o2_extraction_rising"},
    "test_own_demand.py": {"o2_uptake_low"},
    "test_stand_ins.py": {"temp_probe_loose"},
    "test_episodes.py": {"bypass_lapsed", "arrest_long", "cerebral_perfusion_long"},
    "test_sight.py": {
        *("feed_stale", "spo2_lost", "supply_unknown", "svo2_implausible", "clock_ahead"),
        *("size_implausible", "hr_lost", "map_lost", "nirs_lost", "nirs_somatic_lost"),
    },
}
"""The rules whose boundaries are not one value, by the file that tests them."""

SENT_AS = {
    "need_pct": lambda v: {"ci_l_min_m2": WARM_DEMAND / v * 100 / DO2I_PER_FLOW, "svo2_pct": None},
    "do2i": lambda v: {"ci_l_min_m2": v / DO2I_PER_FLOW},
    "left_fall_pct": lambda v: {"nirs_left_pct": 80 * (1 - v / 100)},
    "right_fall_pct": lambda v: {"nirs_right_pct": 80 * (1 - v / 100)},
    "cooling_by_c": lambda v: {"arterial_temp_c": 32 - v, "venous_temp_c": 32},
    "warming_by_c": lambda v: {"arterial_temp_c": 32, "venous_temp_c": 32 - v},
}
QUOTIENTS = ("need_pct", "do2i", "left_fall_pct", "right_fall_pct")
"""These cannot be set exactly, so they are tried just inside a boundary and not on it."""
JUST = 0.01

ROWS = table(LIMITS)


def patient(who):
    if who == "unknown":
        return event("case", 0, bed="4")
    return infant(circulation=who) if who.isalpha() else event("case", 0, age_days=float(who))


def test_the_table_has_every_rule():
    assert {row["rule"] for row in ROWS}.union(*ELSEWHERE.values()) == TABLED


@pytest.mark.parametrize("row", ROWS, ids=lambda row: "-".join(list(row.values())[:4]))
def test_a_limit_fires_just_past_it_and_ends_only_at_its_hysteresis(row, all_rules):
    signal, during = row["signal"], row["phase"]
    worse = {"above": JUST, "below": -JUST}[row["fires"]]
    limit, ends = float(row["limit"]), float(row["ends"])
    inside = -worse if signal in QUOTIENTS else 0
    steps = {10: limit + inside, 20: limit + worse, 30: ends + worse, 35: ends + inside}
    well = {"spo2_pct": 80} if row["rule"] == "spo2_high" else {}
    if signal == "need_pct":
        well = {"svo2_pct": None}  # so that demand stays where it starts
    story = [*admitted(during, patient(row["who"])), *readings(0, 10, during, **well)]
    for (start, value), stop in zip(steps.items(), (20, 30, 35, 37), strict=True):
        changes = SENT_AS[signal](value) if signal in SENT_AS else {signal: value}
        story += readings(start, stop, during, **changes)

    [(start, end)] = episodes(scored(story, using=all_rules), row["rule"])
    assert 20 < start <= 25
    assert end == 36


@pytest.mark.parametrize("looks", [[], every_minute(3000)[2800::7]], ids=["in one go", "often"])
@pytest.mark.parametrize(
    ("said_later", "expected"),
    [
        # A child of 29 days is 31 days old after 2,880 minutes, and then 38 is below 40.
        ([], [(2883, None)]),
        ([event("case", 1500, age_days=29, weight_kg=4)], [(2883, None)]),
        ([event("case", 1500, age_days=30)], [(2943, None)]),
        ([event("case", 1500, age_days=28, corrects=True)], []),
    ],
    ids=["nothing", "the same", "the age that day", "a correction"],
)
def test_a_child_grows_into_the_next_limit(looks, said_later, expected):
    story = event("case", 0, age_days=29), vitals(2800, 3000, map_mmhg=38), said_later, looks

    assert episodes(scored(*story), "map_low") == expected


@pytest.mark.parametrize(("during", "rule"), [("icu", "map_low"), ("bypass", "bypass_map_low")])
@pytest.mark.parametrize(
    ("weight_kg", "limits"), [(4.4, (35, 25)), (4.5, (40, 35)), (10, (48, 40)), (41, (55, 45))]
)
def test_weight_stands_in_for_an_unknown_age(during, rule, weight_kg, limits):
    limit = limits[during == "bypass"]
    course = readings(0, 10, during, map_mmhg=limit), readings(10, 20, during, map_mmhg=limit - 1)
    [(start, _)] = episodes(
        scored(admitted(during, event("case", 0, weight_kg=weight_kg)), *course), rule
    )

    assert start > 10


@pytest.mark.parametrize(
    ("outlet_c", "inlet_c", "fires"), [(30, 25, True), (29.99, 24.99, False), (31, 36, False)]
)
def test_the_rewarming_gradient_is_for_warming_from_30_degrees(outlet_c, inlet_c, fires):
    tables = scored(admitted(), readings(0, 9, arterial_temp_c=outlet_c, venous_temp_c=inlet_c))

    assert episodes(tables, "rewarming_gradient") == [(3, None)] * fires


@pytest.mark.parametrize(
    ("need_pct", "svo2_pct", "fires"),
    [
        (35.2, 61.4, True),
        (35.2, 61.6, False),
        (38.4, 62, False),
        (38.7, 62, True),
        (34.9, 50, False),
    ],
)
def test_a_measured_extraction_excuses_a_need_of_up_to_38_and_a_half(need_pct, svo2_pct, fires):
    changes = SENT_AS["need_pct"](need_pct) | {"svo2_pct": svo2_pct}

    assert episodes(scored(admitted(), readings(0, 9, **changes)), "o2_supply_low") == (
        [(4, None)] * fires
    )


def test_no_flow_at_all_is_a_low_supply():
    tables = scored(admitted(), readings(0, 5), readings(5, 15, ci_l_min_m2=0))

    assert episodes(tables, "o2_supply_low") == [(9, None)]


def test_without_a_size_the_pump_is_stopped_below_50_ml_a_minute():
    flows = [0.9, 0.05, 0.05, 0.049, 0.049, 0.05]
    story = [event("cpb", minute, flow_l_min=flow) for minute, flow in enumerate(flows)]

    assert episodes(scored(story), "pump_stopped") == [(4, 6)]


def test_with_a_size_the_pump_is_judged_by_its_index():
    story = [event("cpb", m, flow_l_min=flow) for m, flow in enumerate([4, 0.5, 0.7, 0.8])]

    assert episodes(scored(event("case", 0, bsa_m2=2), story), "pump_stopped") == [(2, 4)]


@pytest.mark.parametrize(("during", "raised"), [("bypass", 14), ("ecmo", 12)])
def test_a_pump_has_a_little_time_to_start(during, raised):
    stopped = readings(0, 15, ci_l_min_m2=0)

    assert episodes(scored(admitted("pre_bypass"), stopped, phase(10, during)), "pump_stopped") == [
        (raised, None)
    ]


@pytest.mark.parametrize(
    ("signal", "stopped", "flowing"), [("ci_l_min_m2", 0.29, 0.3), ("flow_l_min", 0.049, 0.05)]
)
def test_on_bypass_the_oximeter_counts_just_while_nothing_flows(signal, stopped, flowing):
    def flow(start, stop, value):
        return readings(start, stop, spo2_pct=80, **{"ci_l_min_m2": None, signal: value})

    story = phase(0, "bypass"), flow(0, 10, flowing), flow(10, 20, stopped), flow(20, 22, flowing)

    assert episodes(scored(*story), "spo2_low") == [(12, 21)]


def lactate(drawn, value, **fields):
    return event("gas", drawn, site="arterial", lactate_mmol_l=value, **fields)


@pytest.mark.parametrize(
    ("gases", "expected"),
    [
        pytest.param([lactate(5, 4.5, received=30.5)], [(31, None)], id="late"),
        pytest.param([lactate(5, 4.5, received=95.5), lactate(9, 2)], [], id="late, outdated"),
        pytest.param(
            [lactate(9, 4.5), lactate(5, 2, received=30.5)], [(10, None)], id="an older normal"
        ),
        pytest.param([lactate(9, 4.5), event("gas", 20, ph=7.4)], [(10, None)], id="a gas without"),
        pytest.param(
            [lactate(9, 4.5, sample="a"), lactate(9, 1.5, sample="a", revision=1, received=20.5)],
            [(10, 21)],
            id="corrected",
        ),
        pytest.param(
            [lactate(9, 4.5, sample="a"), event("gas", 9, 20.5, sample="a", withdrawn=True)],
            [(10, 20.417)],
            id="withdrawn",
        ),
        pytest.param(
            [
                *(lactate(5, 4.5), lactate(9, 4.6, sample="a")),
                event("gas", 9, 20.5, sample="a", withdrawn=True),
            ],
            [(6, None)],
            id="withdrawn, but another is high",
        ),
        pytest.param(
            [
                *(lactate(2, 1, sample="a"), event("gas", 2, 3.5, sample="a", withdrawn=True)),
                lactate(9, 4.5),
            ],
            [(10, None)],
            id="an earlier withdrawal",
        ),
    ],
)
def test_lactate_is_judged_on_the_newest_gas_that_stands(gases, expected):
    tables = scored(infant(), gases, event("vitals", 500, hr_bpm=120))

    assert episodes(tables, "lactate_high") == expected


@pytest.mark.parametrize(
    ("late_min", "note"), [(15, ""), (16, " Late: drawn at 2027-01-04T08:05:00Z.")]
)
def test_a_lactate_over_15_minutes_late_says_when_it_was_drawn(late_min, note):
    others = lactate(1, 1), event("gas", 10, ph=7.4), lactate(40, 2)
    tables = scored(infant(), *others, lactate(5, 4.5, received=5 + late_min))

    assert [a["message"] for a in alerts(tables, "lactate")] == [
        f"Lactate is 4.5 mmol/L, above 4 mmol/L.{note}"
    ]


@pytest.mark.parametrize("side", ["nirs_left_pct", "nirs_right_pct"])
def test_a_child_with_one_nirs_probe_is_watched(side):
    story = [event("vitals", minute, **{side: 49}) for minute in range(5)]

    assert episodes(scored(infant(), story), "nirs_low") == [(3, None)]


@pytest.mark.parametrize(
    ("temp_c", "gas", "raised"),
    [
        # At 18 °C these are a pH of 7.39 and a PCO2 of 40: 19 × 0.0147, and 10^(-19 × 0.0185).
        (18, {"ph": 7.11, "pco2_mmhg": 90}, []),
        (18, {"ph": 6.9, "pco2_mmhg": 170}, ["ph_low", "pco2_high"]),
        (35, {"ph": 7.19, "pco2_mmhg": 71}, ["ph_low", "pco2_high"]),
    ],
)
def test_a_cold_childs_gas_is_judged_at_their_temperature(temp_c, gas, raised):
    tables = scored(
        admitted(),
        readings(0, 12, temp_c=temp_c, venous_temp_c=temp_c, arterial_temp_c=temp_c),
        event("gas", 5, **gas),
    )

    assert {alert["rule"] for alert in alerts(tables)} == set(raised)
