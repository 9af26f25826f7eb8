"""What the embedded table and Redis each provide. Everything else about the table is written once, over this."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Protocol

from airtally.core.keys import KeyLayout
from airtally.core.segment import Entry, Segment
from airtally.errors import TableUnavailableError
from airtally.table.manifest import SegmentInfo
from airtally.table.packing import Rows


class TableRefusedError(TableUnavailableError):
    """The place for the table is unfit or taken. Waiting will not help until someone changes a setting."""


class Shelf(Protocol):
    """Holds the manifest and the segments of both media. Every failure is a `TableUnavailableError`."""

    @property
    def place(self) -> str:
        """Where this is, for messages."""

    def check(self, catalogue_id: str | None) -> None:
        """Raise `TableRefusedError` unless this place is fit for the catalogue's table (given None: for any)."""

    def claim(self, catalogue_id: str) -> None:
        """`check`, and keep other catalogues out from now on."""

    def manifest(self, limit: int | None = None) -> bytes:
        """The manifest or its first `limit` bytes; empty if there is none."""

    def publish(self, manifest: bytes) -> None:
        """Replace the manifest in one step."""

    def write(self, name: str, layout: KeyLayout, entries: Iterable[Entry]) -> SegmentInfo:
        """Store a new segment, of at least one entry."""

    def intact(self, infos: Sequence[SegmentInfo]) -> list[bool]:
        """Whether each segment is all there. Cheap enough for every poll."""

    def rows(self, info: SegmentInfo) -> Rows: ...

    def open(self, layouts: Mapping[SegmentInfo, KeyLayout]) -> dict[str, Segment]:
        """By name. A segment that the last call returned comes back as the same object."""

    def sweep(self, keep: Collection[str]) -> None:
        """Discard every other segment, without disturbing those who still read it."""

    def close(self) -> None: ...
