"""An HL7 v2 message as events: results (ORU), and admissions, moves, merges and discharges (ADT).

Only a value's code and label are ever quoted, since any other field may hold a name.
"""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Any

from oxywatch.errors import InputError
from oxywatch.formats.coded.feed import Feed
from oxywatch.formats.coded.labels import CONTRADICTED, NOT_OURS, SECOND_PROBE
from oxywatch.formats.coded.probes import Offer
from oxywatch.formats.coded.report import Report
from oxywatch.formats.hl7.observations import Obx, Translation, flags_of, observations
from oxywatch.formats.hl7.results import best_values, read_order, tests_the_analyser
from oxywatch.formats.hl7.segments import Localise, Segment, first, groups, parse_time
from oxywatch.formats.pseudonyms import Pseudonyms, is_record_number
from oxywatch.monitor.signals import SIGNALS
from oxywatch.monitor.sites import CONTROL, is_control
from oxywatch.monitor.times import HORIZON_MS, to_ms

_RESULTS = {"R01", "R30", "R31", "R32", ""}
_DESCRIBE_THE_CASE = {"A01", "A02", "A04", "A06", "A08", "A12", "A13", "A17"}
_ADMIT = {"A01", "A04", "A06"}
_NAME_THE_VISIT = {"A01", "A02", "A06"}
"""An inpatient's admission and moves. Some hospitals give each move a new number."""
_MERGE = {"A18", "A34", "A36", "A40", "A47"}
_PHASES = {"A01": "icu", "A13": "icu", "A03": "discharged", "A11": "discharged"}
_SEXES = {"F": "female", "M": "male"}
_HORIZON = timedelta(milliseconds=HORIZON_MS)


def translate(
    message: list[Segment], pseudonyms: Pseudonyms, localise: Localise, feed: Feed | None = None
) -> Translation:
    """Takes what `segments.parse` gives. A fault costs only the value or event that has it."""
    header, found = message[0], Translation()
    kind, trigger = header.get(9).upper(), header.get(9, 2).upper() or first(message, "EVN").get(1)
    is_result = kind == "ORU" and trigger in _RESULTS
    if not is_result and not (
        kind == "ADT" and trigger in {*_DESCRIBE_THE_CASE, *_PHASES, *_MERGE}
    ):
        return Translation(ignored="not a result, an admission, a move or a discharge")
    if _is_demo(message):
        return Translation(ignored="a demo, training or test message")

    feed = feed or Feed()
    for segments in groups(message, "PID"):
        person = _Person(message, segments, pseudonyms, localise, feed, found)
        try:
            if is_result:
                person.add_results()
            else:
                person.add_movement(trigger)
        except InputError as error:
            found.refusals.append(str(error))
    if not (found.events or found.refusals or found.ignored or trigger in _MERGE):
        found.ignored = "it holds no value that oxywatch uses"
    return found


class _Person:
    """The part of a message that is about one patient."""

    def __init__(
        self,
        message: list[Segment],
        segments: list[Segment],
        pseudonyms: Pseudonyms,
        localise: Localise,
        feed: Feed,
        found: Translation,
    ) -> None:
        self._message, self._segments, self._pseudonyms = message, segments, pseudonyms
        self._localise, self._feed, self._found = localise, feed, found
        self._sender = "^".join(message[0].parts(3))
        self._number = _record_number(first(segments, "PID"), 3, 2, 4)
        self._record = self._number and pseudonyms.patient(self._number)
        self._bed = _bed(first(segments, "PV1"))
        self._times: dict[str, datetime] = {}
        self._sent = None
        with suppress(InputError):
            self._sent = parse_time(message[0].get(7))

    def add_results(self) -> None:
        others: list[Obx] = []
        self._follow_visit()
        for order in groups(self._segments, "ORC", "OBR"):
            if is_control(self._number) or tests_the_analyser(order):
                self._found.ignored = CONTROL
                continue
            gases, rest = read_order(order, self._sender, self._feed.codes, self._found)
            others += rest
            for gas in gases:
                if moment := self._time_or_refusal(gas["time"]):
                    self._add_gas(gas, moment)
        self._add_samples([o for o in others if o.meaning.event != "case"])
        sizes = [o for o in others if o.meaning.event == "case" and o.value is not None]
        if sizes and (moment := self._time_or_refusal(sizes[0].time)):
            values = best_values(sizes, self._found)
            if new := self._feed.new_sizes(self._name(moment), self._sender, values):
                self._add({"type": "case", **new, **self._age(moment)}, moment)

    def add_movement(self, trigger: str) -> None:
        evn, visit = first(self._message, "EVN"), first(self._segments, "PV1")
        moment = self._time(evn.get(6) or evn.get(2))
        if self._record and self._is_of_another_visit(trigger, moment):
            self._found.ignored = "it is about another visit than the patient's stay"
            return
        recorded = self._follow(trigger, moment) if self._record else {}
        # Records are tidied long after a discharge, and that must not bring the patient back.
        if trigger in _DESCRIBE_THE_CASE and not (trigger == "A08" and visit.get(45)):
            results = observations(self._segments, self._sender, self._feed.codes, self._found)
            for o in results:
                if o.meaning.event != "case":
                    o.skip(NOT_OURS, self._found)
            sizes = best_values([o for o in results if o.meaning.event == "case"], self._found)
            sex = _SEXES.get(first(self._segments, "PID").get(8).upper())
            described = {k: v for k, v in {"bed": self._bed, "sex": sex}.items() if v}
            case = {"type": "case", **sizes, **described, **self._age(moment), **recorded}
            self._add(case, moment)
        if trigger in _PHASES:
            self._add({"type": "phase", "phase": _PHASES[trigger]}, moment)

    def _is_of_another_visit(self, trigger: str, moment: datetime) -> bool:
        """Such as an X-ray appointment, or the emergency visit that is closed after admission."""
        stays, time_ms = self._feed.stays, to_ms(moment)
        stay = stays.at(self._record, time_ms)
        opens_a_stay = trigger in _ADMIT and not stays.is_in_care(stay, time_ms)
        if opens_a_stay or trigger in _NAME_THE_VISIT or trigger in _MERGE:
            return False
        return stays.is_another_visit(stay, self._visit())

    def _visit(self) -> str:
        number = first(self._segments, "PV1").get(19)
        return number and self._pseudonyms.sample(number)

    def _follow(self, trigger: str, moment: datetime) -> dict[str, str]:
        """Gives what the case event must record."""
        stays, time_ms, drafts = self._feed.stays, to_ms(moment), []
        if trigger in _ADMIT:
            drafts = stays.admit(self._record, time_ms, self._visit() if trigger == "A01" else "")
        elif trigger in _MERGE:
            if not (former := _record_number(first(self._segments, "MRG"), 1, 4)):
                raise InputError("the merge names no former patient in MRG-1")
            drafts = stays.merge(self._record, self._pseudonyms.patient(former), time_ms)
        elif trigger in _PHASES:
            ended_ms = time_ms if _PHASES[trigger] == "discharged" else None
            stays.discharge(stays.at(self._record, time_ms), ended_ms)
        self._found.events += [draft | {"time": moment} for draft in drafts]
        if trigger in _NAME_THE_VISIT and (visit := self._visit()):
            return stays.name_visit(stays.at(self._record, time_ms), visit, time_ms)
        return {}

    def _follow_visit(self) -> None:
        visit, time = self._visit(), first(self._segments, "OBR").get(7)
        if visit and self._record and (moment := self._time_or_refusal(time, quietly=True)):
            drafts = self._feed.stays.reported(self._record, to_ms(moment), self._sender, visit)
            self._found.events += [draft | {"time": moment} for draft in drafts]

    def _add_gas(self, gas: dict[str, Any], moment: datetime) -> None:
        if "sample" in gas:
            gas["sample"] = self._pseudonyms.sample(gas["sample"])
        with suppress(InputError):
            if self._sent and timedelta() < self._time("") - moment <= _HORIZON:
                gas["received"] = self._time("")
        self._add(gas, moment)

    def _add_samples(self, results: list[Obx]) -> None:
        timed, offers, report = [], [], Report()
        for o in results:
            if moment := self._time_or_refusal(o.time, quietly=o.value is None):
                timed.append((o, moment))
                report.add(o.meaning, o.label, o.value, to_ms(moment))
        for sent, moment in timed:
            o = sent._replace(meaning=report.placed(sent.meaning))
            sound = o.value is not None and not SIGNALS[o.meaning.signal].refusal(o.value)
            if o.value is not None and not sound:  # `Intake` refuses it, and keeps the reason
                self._add({"type": o.meaning.event, o.meaning.signal: o.value}, moment)
            if report.contradicts(o.meaning, o.value, to_ms(moment)):
                o.skip(CONTRADICTED, self._found)
                sound = False
            offer = Offer.of(
                o.meaning, o.label, self._sender, to_ms(moment), o.value if sound else None
            )
            offers.append((offer, o, moment))
        together: dict[tuple[str, datetime], dict[str, Any]] = {}
        for offer, o, moment in sorted(offers, key=lambda each: each[0].precedence):
            kept_ms = self._feed.probes.take(self._name(moment), offer)
            if kept_ms is not None:
                if kept_ms != offer.time_ms:
                    moment = datetime.fromtimestamp(kept_ms / 1000, UTC)
                values = together.setdefault((o.meaning.event, moment), {})
                if values.setdefault(o.meaning.signal, o.value) == o.value:
                    continue
            if offer.sound:
                o.skip(SECOND_PROBE, self._found)
        for (kind, moment), values in together.items():
            self._add({"type": kind, **values}, moment)

    def _add(self, event: dict[str, Any], moment: datetime) -> None:
        self._found.events.append(event | {"time": moment} | self._who(moment))

    def _who(self, moment: datetime) -> dict[str, Any]:
        if self._record:
            return {"patient": self._feed.stays.at(self._record, to_ms(moment))}
        return {"unnamed": (self._bed, " ".join([self._sender, self._message[0].get(4)]).strip())}

    def _name(self, moment: datetime) -> str:
        return str(*self._who(moment).values())

    def _time_or_refusal(self, text: str, *, quietly: bool = False) -> datetime | None:
        try:
            return self._time(text)
        except InputError as error:
            if not quietly and str(error) not in self._found.refusals:
                self._found.refusals.append(str(error))
            return None

    def _time(self, text: str) -> datetime:
        """With no text, the time at which the message was sent."""
        if text not in self._times:
            if not (moment := parse_time(text) if text else self._sent):
                raise InputError("the message does not say when it was measured")
            # By the standard, the offset of MSH-7 holds for every time that has none.
            zone = moment.tzinfo or (self._sent.tzinfo if self._sent else None)
            self._times[text] = moment.replace(tzinfo=zone) if zone else self._localise(moment)
        return self._times[text]

    def _age(self, moment: datetime) -> dict[str, int]:
        try:
            born = date.fromisoformat(first(self._segments, "PID").get(7)[:8])
        except ValueError:
            return {}
        return {"age_days": (moment.date() - born).days}


def _is_demo(message: list[Segment]) -> bool:
    flags = (flag.upper() for obx in message if obx.name == "OBX" for flag in flags_of(obx))
    return message[0].get(11).upper() in ("T", "D", "Q") or "DEMO" in flags


def _record_number(segment: Segment, field: int, *older_fields: int) -> str:
    """Not the visit number, which analysers seldom know: their gases must reach the same bed."""
    numbers = [parts for parts in segment.repeats(field) if is_record_number(parts[0])]
    typed = [parts for parts in numbers if parts[4:5] in (["MR"], ["MRN"], ["MEDREC"])]
    older = filter(is_record_number, map(segment.get, older_fields))
    return (typed or numbers)[0][0] if numbers else next(older, "")


def _bed(visit: Segment) -> str:
    """Mindray's PDS packs the ward, the bed, and then network addresses into the bed's place."""
    ward, room, bed = [*visit.parts(3), "", ""][:3]
    places = bed.split("&")[:2] if bed.count("&") >= 3 else [bed]
    return " ".join(filter(None, [ward, room, *places]))
