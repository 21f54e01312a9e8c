"""A file of FHIR R4 JSON: an Observation, a Bundle, an array of resources, or one on each line."""

from pathlib import Path
from typing import Any

import msgspec

from oxywatch.errors import InputError
from oxywatch.formats.coded.coded_file import CodedFile
from oxywatch.formats.fhir import resources as r4
from oxywatch.formats.fhir.assembly import Gases, sample_events
from oxywatch.formats.fhir.observations import ResourceContent, translate
from oxywatch.formats.files.file_intake import FileIntake
from oxywatch.formats.files.options import ReadOptions


def read(path: Path, options: ReadOptions, intake: FileIntake) -> None:
    scan(path, options, intake).deliver()


def scan(path: Path, options: ReadOptions, intake: FileIntake) -> CodedFile:
    file = CodedFile(options, intake)
    placed: list[tuple[int | None, ResourceContent]] = []
    for lines, bundle, labels in _bundles(path.read_bytes().decode(file.encoding), intake):
        findings = translate(bundle, labels, file.pseudonyms, file.feed, None)
        placed += zip(lines, findings, strict=True)
    findings = [finding for _, finding in placed]
    events = [*sample_events(findings, file.feed), *Gases(file.pseudonyms).events(findings, None)]
    file.events += [(None, event) for event in events]
    for line, finding in placed:
        file.note(finding.known, finding.skipped)
        for reason in finding.refusals:
            intake.reject(reason, intake.source, line)
        if finding.ignored and not finding.skipped:
            intake.skip("resources", finding.ignored)
    intake.understood |= any(finding.known for finding in findings) and not intake.rejected
    return file


def _bundles(text: str, intake: FileIntake) -> list[tuple[list[int | None], r4.Bundle, list[str]]]:
    """Each with the lines of its entries, and its labels. Loose resources form one Bundle."""
    bundles, loose_lines, loose = [], [], r4.Bundle()
    for line, resource in _resources(text.removeprefix("\ufeff"), intake):
        try:
            if (top := r4.read(r4.Resource, resource)).resource_type == "Bundle":
                bundle = r4.read(r4.Bundle, resource)
                bundles.append(([line] * len(bundle.entry), bundle, top.meta.labels()))
            else:
                loose_lines.append(line)
                loose.entry.append(r4.BundleEntry(resource=resource))
        except InputError as error:
            intake.reject(str(error), intake.source, line)
    return [*bundles, (loose_lines, loose, [])]


def _resources(text: str, intake: FileIntake) -> list[tuple[int | None, Any]]:
    try:
        content = msgspec.json.decode(text)
        return [(None, each) for each in (content if isinstance(content, list) else [content])]
    except (ValueError, RecursionError) as error:
        lines = [(n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
        if not any(line.startswith("{") and line.rstrip().endswith("}") for _, line in lines):
            raise InputError(f"not JSON: {error}") from None
    resources: list[tuple[int | None, Any]] = []
    for number, line in lines:
        try:
            resources.append((number, msgspec.json.decode(line)))
        except (ValueError, RecursionError) as error:
            intake.reject(f"not JSON: {error}", intake.source, number)
    return resources
