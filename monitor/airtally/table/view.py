"""Follows a table as it changes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airtally.core.segment import Snapshot
from airtally.errors import TableUnavailableError
from airtally.store.stored_model import read_model
from airtally.table.manifest import HEAD_BYTES, Manifest, SegmentInfo
from airtally.table.shelf import Shelf

_REMEDY = "Where the catalogue is, a running `airtally watch` refills it, and so does `airtally reindex`."


class TableMissingError(TableUnavailableError):
    """There is no manifest."""


class Reading(NamedTuple):
    head: bytes
    manifest: Manifest
    snapshot: Snapshot


class TableView:
    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self._last: Reading | None = None

    @property
    def has_read(self) -> bool:
        return self._last is not None

    def read(self) -> Reading:
        """The table as it is now, checked to be whole. The same object for as long as it does not change."""
        head = self.shelf.manifest(HEAD_BYTES)
        while True:
            try:
                if self._last is not None and self._last.head == head:
                    self._audit(self._last.manifest)
                else:
                    self._last = self._load()
                return self._last
            except TableUnavailableError:
                # A writer may have swept the segments of the manifest that was just read.
                before, head = head, self.shelf.manifest(HEAD_BYTES)
                if head == before:
                    raise

    def _load(self) -> Reading:
        self.shelf.check(None)
        data = self.shelf.manifest()
        if not data:
            raise TableMissingError(f"There is no table in {self.shelf.place}. {_REMEDY}")
        manifest = Manifest.from_bytes(data)
        self._audit(manifest)
        last = self._last
        same_model = last is not None and last.manifest.model == manifest.model
        model = last.snapshot.model if last and same_model else read_model(manifest.model)
        if last and same_model and last.manifest.segments == manifest.segments:
            return Reading(data[:HEAD_BYTES], manifest, last.snapshot)
        segments = self.shelf.open(model.keys, manifest.segments)
        snapshot = Snapshot(model, tuple(segments), tuple(map(_live_rows, manifest.segments)))
        return Reading(data[:HEAD_BYTES], manifest, snapshot)

    def _audit(self, manifest: Manifest) -> None:
        if not all(self.shelf.intact(manifest.segments)):
            raise TableUnavailableError(f"Part of the table in {self.shelf.place} is missing. {_REMEDY}")


def _live_rows(info: SegmentInfo) -> NDArray[np.bool_]:
    live = np.ones(info.rows, np.bool_)
    live[list(info.dead)] = False
    return live
