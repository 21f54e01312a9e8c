"""Scores gases, and issues their rows again when anything that they rest on changes."""

from collections import Counter

import msgspec

from oxywatch.models.balance.filtering import Filter
from oxywatch.models.glenn.classifier import GlennModel
from oxywatch.models.lung.network import VqNetwork
from oxywatch.monitor.chart.chart import Chart
from oxywatch.monitor.chart.phases import Timeline
from oxywatch.monitor.chart.specimens import Specimen
from oxywatch.monitor.gases.draws import Draw
from oxywatch.monitor.gases.glenn_draws import completed
from oxywatch.monitor.gases.glenn_score import score_glenn
from oxywatch.monitor.gases.pairing import measurements, pair
from oxywatch.monitor.gases.partners import reach_of_pairs_ms
from oxywatch.monitor.gases.venous import score_venous
from oxywatch.monitor.gases.vq_score import score_vq
from oxywatch.monitor.gases.vq_surroundings import surroundings
from oxywatch.monitor.rows import Cells, GasRow, GlennRow, VqRow
from oxywatch.monitor.times import DAY_MS


class GasBook(msgspec.Struct):
    draws: list[Draw] = []
    """The standing gases, paired, oldest first."""
    issued: dict[str, GasRow | GlennRow | VqRow] = {}
    """The last revision of each row, by its table, time and index."""

    def revise(
        self,
        drawn_ms: range,
        chart: Chart,
        timeline: Timeline,
        glenn: GlennModel,
        vq: VqNetwork,
        balance: Filter,
        barometric_mmhg: float,
    ) -> list[GasRow]:
        """The new and changed rows of gases drawn in this span. Later ones must follow."""
        drawn_ms = _with_pairs(drawn_ms, chart)
        touched = chart.drawn(drawn_ms.start, drawn_ms.stop)
        draws = [
            completed(pair(s, chart, timeline), chart) if s.standing else None for s in touched
        ]
        self.draws = [d for d in self.draws if d.time_ms < drawn_ms.start]
        self.draws += filter(None, draws)

        rows = []
        counts: Counter[tuple[str, int]] = Counter()
        for specimen, draw in zip(touched, draws, strict=True):
            for kind in _rows_for(specimen, chart):
                if not draw:
                    cells: Cells = {"status": "withdrawn", "reason": specimen.void}
                elif kind is GasRow:
                    venous = score_venous(specimen, chart, timeline, balance)
                    cells = measurements(specimen) | {"status": "reported"} | venous
                elif kind is VqRow:
                    around = surroundings(draw, chart, timeline, balance, barometric_mmhg)
                    cells = measurements(specimen) | score_vq(draw, self._before(draw), vq, around)
                else:
                    cells = measurements(specimen) | score_glenn(draw, self._before(draw), glenn)
                if kind is GasRow:
                    cells |= _authorship(specimen)
                row = kind(
                    time_ms=specimen.time_ms,
                    index=counts[kind.table, specimen.time_ms],
                    received_ms=specimen.gas.received_ms,
                    site=specimen.site,
                    sample=specimen.gas.fields.get("sample"),
                    cells=cells,
                )
                counts[kind.table, specimen.time_ms] += 1
                rows.append(row)
        rows += self._left_over(drawn_ms, counts)
        return [issued for row in rows if (issued := self._issue(row))]

    def forget(self, before_ms: int) -> None:
        self.draws = [draw for draw in self.draws if draw.time_ms >= before_ms - DAY_MS]
        self.issued = {key: row for key, row in self.issued.items() if row.time_ms >= before_ms}

    def _before(self, draw: Draw) -> list[Draw]:
        return [d for d in self.draws if d is not draw and 0 <= draw.time_ms - d.time_ms <= DAY_MS]

    def _left_over(self, drawn_ms: range, counts: Counter[tuple[str, int]]) -> list[GasRow]:
        """A row cannot be deleted, so one that an amendment has left with no gas is withdrawn."""
        cells: Cells = {"status": "withdrawn", "reason": "its entry was corrected"}
        return [
            msgspec.structs.replace(row, cells=cells)
            for row in self.issued.values()
            if row.time_ms in drawn_ms and row.index >= counts[row.table, row.time_ms]
        ]

    def _issue(self, row: GasRow) -> GasRow | None:
        """The row with its next revision, or None where it has not changed."""
        key = f"{row.table} {row.time_ms} {row.index}"
        if before := self.issued.get(key):
            if msgspec.structs.replace(row, revision=before.revision) == before:
                return None
            row = msgspec.structs.replace(row, revision=before.revision + 1)
        self.issued[key] = row
        return row


def _authorship(specimen: Specimen) -> Cells:
    by = specimen.gas.fields.get("by")
    return {"entry_id": specimen.gas.entry_id} | ({"by": by} if by else {})


def _with_pairs(drawn_ms: range, chart: Chart) -> range:
    """Whatever changes for the second gas of a pair may change the score of the first."""
    if not (gases := chart.drawn(drawn_ms.start, drawn_ms.stop)):
        return drawn_ms
    return range(min(drawn_ms.start, reach_of_pairs_ms(gases[0].time_ms, chart)), drawn_ms.stop)


def _rows_for(specimen: Specimen, chart: Chart) -> list[type[GasRow]]:
    if specimen.site == "arterial":
        return [GasRow, VqRow]
    # "Ever", since a row once issued cannot be taken back when the circulation is corrected.
    if specimen.site == "svc" or (specimen.site and chart.history.ever_glenn):
        return [GasRow, GlennRow]
    return [GasRow]
