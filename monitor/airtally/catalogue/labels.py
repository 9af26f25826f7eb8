"""What users say about a reference: its id, kind and metadata."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args

from airtally.catalogue.outcome import CatalogueError
from airtally.core.reference import Kind

MAX_ID_CHARACTERS = 255
MAX_FIELDS = 100
MAX_VALUE_CHARACTERS = 4000

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_NOT_TEXT = re.compile("[\x00\ud800-\udfff]")


@dataclass(frozen=True)
class Label:
    """What is left out stays as it was. An empty value deletes its field."""

    id: str | None = None
    kind: Kind | None = None
    metadata: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.kind not in (None, *get_args(Kind)):
            raise CatalogueError(f"The kind must be ad or music, not {self.kind!r}.")
        if self.id is not None:
            object.__setattr__(self, "id", checked_id(self.id))
        object.__setattr__(self, "metadata", checked_metadata(self.metadata))

    def over(self, other: "Label") -> "Label":
        return Label(self.id or other.id, self.kind or other.kind, {**other.metadata, **self.metadata})


def normal_id(text: str) -> str:
    """macOS spells accents in file names with two characters, and keyboards with one."""
    return unicodedata.normalize("NFC", text).strip()


def field_name(text: str) -> str:
    """A spreadsheet's "Air Date" and a flag's "air_date" are one field."""
    return "_".join(normal_id(text).lower().split())


def checked_id(text: str) -> str:
    name = normal_id(text)
    if not 0 < len(name) <= MAX_ID_CHARACTERS:
        raise CatalogueError(f"An id must have 1 to {MAX_ID_CHARACTERS} characters, not {len(name)}.")
    if _CONTROL.search(name) or _NOT_TEXT.search(name):
        raise CatalogueError(f"The id {name!r} holds control characters or bytes that are not text. Choose another.")
    return name


def checked_metadata(metadata: Mapping[str, str]) -> dict[str, str]:
    if len(metadata) > MAX_FIELDS:
        raise CatalogueError(f"A reference can have {MAX_FIELDS} metadata fields, not {len(metadata)}.")
    for name, value in metadata.items():
        if not isinstance(name, str) or not isinstance(value, str) or _NOT_TEXT.search(name + value):
            raise CatalogueError(f"The metadata field {name!r} must be text.")
        if not 0 < len(field_name(name)) <= MAX_ID_CHARACTERS:
            raise CatalogueError(f"A metadata field's name must have 1 to {MAX_ID_CHARACTERS} characters.")
        if len(value) > MAX_VALUE_CHARACTERS:
            raise CatalogueError(f"The field {name} has {len(value)} characters; the limit is {MAX_VALUE_CHARACTERS}.")
    return {field_name(name): value for name, value in metadata.items()}
