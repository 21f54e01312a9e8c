"""Both stores give back the stays and the rows that the monitor gave them."""

from contextlib import closing

import pytest

from oxywatch.monitor.tables import TABLES
from oxywatch.monitor.times import parse_ms
from oxywatch.streams.embedded.database import Database
from oxywatch.streams.embedded.past import EmbeddedPast
from oxywatch.streams.influx.past import InfluxPast
from oxywatch.streams.influx.writer import InfluxWriter
from oxywatch.streams.past import KeptStay, Search
from tests.stories import GAS, at, event, infant, phase, pump, scored, vitals

AWKWARD = 'o\'neil\\, %41 "x"; é'


def ms(minute):
    return parse_ms(at(minute))


@pytest.fixture(scope="module")
def tables():
    return scored(
        infant(bed="Theatre 1"),
        phase(1, "bypass"),
        pump(1, 12, ci_l_min_m2=1.2),
        event("mark", 3, what="note", text="two\nlines"),
        event("gas", 4, received=9, **GAS),
        event("case", 13, bed="ICU 7"),
        event("case", 14, weight_kg=7.1),
        event("case", 30, bed="ICU 2", patient="waiting"),
        vitals(20, 23, patient=AWKWARD),
    )


@pytest.fixture(scope="module", params=["embedded", "influx"])
def past(request, tables, tmp_path_factory):
    rows = tables.others + tables.rows("minutes")
    if request.param == "influx":
        settings = request.getfixturevalue("module_influx").settings
        with closing(InfluxWriter(settings)) as writer:
            writer.write(rows)
        return InfluxPast(settings)
    folder = tmp_path_factory.mktemp("store")
    with closing(Database(folder)) as database, database.rows.transaction():
        database.rows.put(rows, ms(40))
    return EmbeddedPast(folder)


def test_each_stay_is_listed_with_its_times_and_beds(past):
    assert set(past.stays()) == {
        KeptStay("live", "p1", ms(0), ms(11), ("Theatre 1", "ICU 7")),
        KeptStay("live", AWKWARD, ms(20), ms(22), ()),
        KeptStay("live", "waiting", ms(30), ms(30), ("ICU 2",)),
    }


@pytest.mark.parametrize("patient", ["p1", AWKWARD, "nobody"])
def test_rows_come_back_as_they_were_given(past, tables, patient):
    for table in TABLES:
        given = [row for row in tables.rows(table) if row["patient"] == patient]
        assert past.read("live", patient, table) == given


def test_the_last_rows_can_be_read_alone(past):
    assert [row["time"] for row in past.read("live", "p1", "minutes", 2)] == [at(10), at(11)]


def test_each_version_of_influxdb_is_read_with_no_name_in_a_query(each_influx, faulty, tables):
    with closing(InfluxWriter(each_influx.settings)) as writer:
        writer.write(tables.rows("minutes"))
    past = InfluxPast(each_influx.settings)
    assert {stay.patient for stay in past.stays()} == {"p1", AWKWARD}
    assert [len(past.read("live", AWKWARD, table)) for table in ("minutes", "gases")] == [3, 0]
    assert faulty.asked
    assert not any("neil" in query for query in faulty.asked)


STAYS = [
    KeptStay("live", "Ash-104", ms(0), ms(100), ("Theatre 1", "ICU 07")),
    KeptStay("live", "birch-2", ms(50), ms(60), ("ICU 17",)),
    KeptStay("live", "cedar (3)", ms(200), ms(300), ("ICU 70",)),
]


@pytest.mark.parametrize(
    ("search", "found"),
    [
        (Search(), "cbA"),
        (Search(name=" ash 10"), "A"),
        (Search(name="(3"), "c"),
        (Search(bed="icu7 "), "A"),
        (Search(bed="7"), "A"),
        (Search(bed="icu 70"), "c"),
        (Search(bed="ICU"), "cbA"),
        (Search(bed=".*"), ""),
        (Search(since_ms=ms(70), before_ms=ms(200)), "A"),
        (Search(bed="theatre", since_ms=ms(101)), ""),
    ],
)
def test_a_search_forgives_case_and_spacing_and_puts_the_latest_first(search, found):
    assert "".join(stay.patient[0] for stay in search.among(STAYS)) == found
