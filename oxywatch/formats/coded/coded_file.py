"""What was found in one file of HL7 or FHIR, and whose it is."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from oxywatch.errors import InputError
from oxywatch.formats.coded.code_map import CodeMap
from oxywatch.formats.coded.feed import Feed
from oxywatch.formats.coded.labels import UNKNOWN, Label, Skipped
from oxywatch.formats.coded.reading_together import shared
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.map_file import load_map, with_settings
from oxywatch.formats.files.options import ReadOptions
from oxywatch.formats.files.patient_choice import UNNAMED, chosen
from oxywatch.formats.pseudonyms import load_pseudonyms
from oxywatch.monitor.events import MAX_NAME
from oxywatch.monitor.times import NEVER_MS
from oxywatch.settings import load_settings


class CodedFile:
    def __init__(self, options: ReadOptions, intake: FileIntake) -> None:
        settings, mapped = load_settings(), load_map(options.map)
        self.options, self._intake = with_settings(options, mapped), intake
        self.encoding = self.options.text_encoding
        self.pseudonyms = load_pseudonyms(settings)
        self.feed = shared(Feed(CodeMap(options.map if mapped.codes else settings.feed_map)))
        self.events: list[tuple[int | None, dict[str, Any]]] = []
        self.known: dict[Label, str] = {}
        self.skipped: Counter[tuple[Label, str]] = Counter()

    def note(self, known: Iterable[tuple[Label, str]], skipped: Iterable[Skipped]) -> None:
        self.known.update(known)
        self.skipped.update((each.label, each.why) for each in skipped)

    def deliver(self) -> None:
        intake = self._intake
        for (label, why), count in self.skipped.items():
            kind = "codes" if why == UNKNOWN else f"codes ({why})"
            intake.skip(kind, f"{label.key} {label.text}".strip(), count)
        names = self._names()
        for line, event in self.events:
            if patient := names.get(event.pop("unnamed", None) or event["patient"]):
                if event["type"] == "gas" and not event.get("site") and "withdrawn" not in event:
                    event["site"] = self.options.site
                intake.add(event | {"patient": patient}, intake.source, line)
            elif "patient" not in event:
                intake.reject(UNNAMED, intake.source, line)

    def _names(self) -> dict[object, str]:
        """For each stay, or each place that names nobody, the patient that it becomes."""
        intake, stays = self._intake, self.feed.stays
        named = {event["patient"] for _, event in self.events if "patient" in event}
        if not named:
            return self._names_of_places({event["unnamed"] for _, event in self.events})
        names: dict[object, str] = {stay: stays.absorbed.get(stay, stay) for stay in named}
        stays.in_earlier_files.update(names.values())
        if not self.options.patient:
            return names
        records = {stays.record_of(stay) for stay in names.values()}
        own = self.pseudonyms.patient(intake.patient)
        merged = stays.record_of(stays.at(own, NEVER_MS))
        record = chosen(records, [own, merged, intake.patient], intake)
        return {
            name: intake.patient + stay.removeprefix(record)
            for name, stay in names.items()
            if stays.record_of(stay) == record
        }

    def _names_of_places(self, places: set[tuple[str, str]]) -> dict[object, str]:
        """Each bed is a patient, and so is each sender that names no bed unless the user says."""
        intake, given = self._intake, self.options.patient
        beds = {bed for bed, _ in places if bed}
        if given and len(beds) > 1:
            if given not in beds:
                raise InputError(f"it holds {len(beds)} beds, and --patient is the name of none")
            return {place: given for place in places if place[0] == given}
        names = {place: place[0] or place[1] for place in places}
        if given or len(set(names.values())) <= 1:
            return dict.fromkeys(places, intake.patient)
        intake.note("it gives no patient numbers, so each bed or sender is a patient of its own")
        return {place: f"{intake.patient[:40]} {name}"[:MAX_NAME] for place, name in names.items()}
