"""Which report of each gas stands, among its corrections and withdrawals."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from oxywatch.monitor.amendments import versions_of_each
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.events import Event

_Place = tuple[int, str | None]
"""A draw time and a site."""


def add_report(chart: Chart, gas: Event, versions: list[Event]) -> None:
    """Adds a gas, or a correction or withdrawal of one, to the chart."""
    if "sample" in gas.fields:
        alone = not draws_ms(chart, versions)
    else:
        alone = not chart.drawn(gas.time_ms, gas.time_ms + 1)
    chart.add(gas)
    if alone and len(versions) == 1 and not gas.is_withdrawal:
        insort(chart.specimens, _specimens([gas])[0], key=Specimen.order)
    else:
        regroup(chart)


def regroup(chart: Chart) -> None:
    chart.specimens = _specimens(chart.of_type("gas"))


def draws_ms(chart: Chart, gases: list[Event]) -> list[int]:
    """The draw times that earlier reports gave for the samples of these gases."""
    samples = {gas.fields["sample"] for gas in gases if "sample" in gas.fields}
    specimens = chart.specimens if samples else []
    return [s.time_ms for s in specimens if s.gas.fields.get("sample") in samples]


def _specimens(gases: Iterable[Event]) -> list[Specimen]:
    """Groups reports by `sample`, or else by time and site where one of them amends another.

    A report that was put right by hand goes with its versions, and the last speaks for it.
    """
    entries = [v for v in versions_of_each(list(gases)) if not all(e.is_withdrawal for e in v)]
    firsts = [versions[0] for versions in entries]
    amended = {
        _place(gas) for gas in firsts if "sample" not in gas.fields and _rank(gas)[:2] > (0, 0)
    }
    reports: dict[str, list[list[Event]]] = defaultdict(list)
    for gas, versions in zip(firsts, entries, strict=True):
        if "sample" in gas.fields:
            reports[f"sample {gas.fields['sample']}"].append(versions)
        else:
            reports[f"at {_place(gas) if _place(gas) in amended else gas.content}"].append(versions)
    found = [s for _, of_one_gas in sorted(reports.items()) for s in _places_of(of_one_gas)]
    return sorted(found, key=Specimen.order)


def _place(gas: Event) -> _Place:
    return gas.time_ms, gas.fields.get("site")


def _rank(gas: Event) -> tuple[int, bool, int]:
    return gas.fields.get("revision", 0), gas.fields.get("withdrawn", False), gas.received_ms


def _last_word(versions: list[Event]) -> Event:
    """It keeps the first one's sample and revision, so that the laboratory can still outrank it."""
    first, last = versions[0], versions[-1]
    if first is last:
        return last
    names = ("sample",) if last.is_withdrawal else ("sample", "revision")
    kept = {name: first.fields[name] for name in names if name in first.fields}
    return replace(last, fields=last.fields | kept | {"entry_id": last.entry_id})


def _places_of(entries: list[list[Event]]) -> list[Specimen]:
    entries = sorted(entries, key=lambda versions: _rank(_last_word(versions)))
    words = [_last_word(versions) for versions in entries]
    # A withdrawal that states no revision withdraws them all.
    final = [w for w in words if w.fields.get("withdrawn") and "revision" not in w.fields]
    last = (final or words)[-1]
    places = _places_given([report for versions in entries for report in versions])
    if last.fields.get("withdrawn"):
        why = f"withdrawn by {last.fields.get('by', 'its sender')}"
        why += f": {last.fields['reason']}" if last.fields.get("reason") else ""
        return [Specimen(*at, last, why) for at in _distinct(places) or [_place(last)]]
    moved = "corrected to another time or site"
    return [
        Specimen(*places[-1], last),
        *(Specimen(*at, last, moved) for at in _distinct(places) if at != places[-1]),
    ]


def _places_given(reports: list[Event]) -> list[_Place]:
    """Where each put the gas. One that names no site keeps that of the report before."""
    places, site = [], None
    for report in reports:
        if report.is_withdrawal or (report.fields.get("withdrawn") and "site" not in report.fields):
            continue
        site = report.fields.get("site", site)
        places.append((report.time_ms, site))
    return places


def _distinct(places: list[_Place]) -> list[_Place]:
    sited_ms = {time_ms for time_ms, site in places if site}
    return sorted({(ms, site) for ms, site in places if site or ms not in sited_ms})
