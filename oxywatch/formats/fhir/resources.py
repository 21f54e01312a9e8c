"""The parts of FHIR R4 resources that oxywatch reads. Any other element is passed over."""

from typing import Any, TypeVar

import msgspec

from oxywatch.errors import InputError

_Shape = TypeVar("_Shape")


class _Element(msgspec.Struct, rename="camel"):
    pass


class Coding(_Element):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(_Element):
    coding: list[Coding] = []
    text: str = ""

    def codes(self) -> set[str]:
        return {coding.code for coding in self.coding}

    def words(self) -> list[str]:
        return [self.text, *sorted(self.codes()), *(coding.display for coding in self.coding)]


class Identifier(_Element):
    system: str = ""
    value: str = ""
    type: Concept = msgspec.field(default_factory=Concept)


class Reference(_Element):
    reference: str = ""
    identifier: Identifier | None = None
    display: str = ""


class Quantity(_Element):
    value: float | None = None
    comparator: str = ""
    unit: str = ""
    code: str = ""


class Period(_Element):
    start: str = ""
    end: str = ""


class Meta(_Element):
    security: list[Coding] = []
    tag: list[Coding] = []

    def labels(self) -> list[str]:
        return [coding.code for coding in (*self.security, *self.tag)]


class Component(_Element):
    code: Concept = msgspec.field(default_factory=Concept)
    value_quantity: Quantity | None = None
    value_integer: int | None = None
    value_string: str | None = None
    data_absent_reason: Concept | None = None
    interpretation: list[Concept] = []

    def value_text(self) -> str | None:
        """With any comparator before it. None where there is no such value."""
        if (quantity := self.value_quantity) and quantity.value is not None:
            return f"{quantity.comparator}{quantity.value!r}".removesuffix(".0")
        return self.value_string if self.value_integer is None else str(self.value_integer)

    def flags(self) -> list[str]:
        return [coding.code for concept in self.interpretation for coding in concept.coding]


class Resource(_Element):
    resource_type: str
    id: str = ""
    meta: Meta = msgspec.field(default_factory=Meta)


class Observation(Component):
    status: str = ""
    category: list[Concept] = []
    subject: Reference = msgspec.field(default_factory=Reference)
    specimen: Reference = msgspec.field(default_factory=Reference)
    body_site: Concept = msgspec.field(default_factory=Concept)
    method: Concept = msgspec.field(default_factory=Concept)
    device: Reference = msgspec.field(default_factory=Reference)
    has_member: list[Reference] = []
    effective_date_time: str = ""
    effective_instant: str = ""
    effective_period: Period = msgspec.field(default_factory=Period)
    component: list[Component] = []
    contained: list[dict[str, Any]] = []
    focus: list[Any] = []
    modifier_extension: list[Any] = []


class Grouping(_Element):
    """A DiagnosticReport, or an Observation that groups others."""

    code: Concept = msgspec.field(default_factory=Concept)
    has_member: list[Reference] = []
    result: list[Reference] = []


class PatientResource(_Element):
    identifier: list[Identifier] = []


class Collection(_Element):
    collected_date_time: str = ""
    body_site: Concept = msgspec.field(default_factory=Concept)


class SpecimenResource(_Element):
    identifier: list[Identifier] = []
    status: str = ""
    type: Concept = msgspec.field(default_factory=Concept)
    collection: Collection = msgspec.field(default_factory=Collection)


class BundleEntry(_Element):
    full_url: str = ""
    resource: Any = None


class Bundle(_Element):
    type: str = ""
    entry: list[BundleEntry] = []


def read(shape: type[_Shape], content: object) -> _Shape:
    try:
        return msgspec.convert(content, shape)
    except msgspec.ValidationError as error:
        raise InputError(f"not FHIR R4: {error}") from None
