"""The table, for those who match against it."""

import threading
from contextlib import closing, suppress
from functools import cache
from typing import Self

from airtally.catalogue.shelves import open_shelf
from airtally.core.segment import Snapshot
from airtally.errors import ModelError, TableUnavailableError
from airtally.models import default_model
from airtally.settings import Settings
from airtally.store.generation import Generation
from airtally.store.location import AwayError, BusyError, StoreError
from airtally.store.peek import owned_generation
from airtally.table.shelf import TableRefusedError
from airtally.table.view import TableMissingError, TableView

_PATIENCE_S = 30
"""How long to wait for another writer, when there is no snapshot to go on with."""


class TableReader:
    """Where the home has a catalogue, this also repairs its table. Elsewhere it only reads."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._view: TableView | None = None
        self._served = False
        self._lock = threading.Lock()

    def snapshot(self) -> Snapshot:
        """The table now: the same object until it changes, and usable in a forked child. Cheap enough to poll.

        It is that of the sound; its `video` is that of the pictures, if any reference has them.
        Raises `TableUnavailableError` rather than return a table that is missing, incomplete or out of reach.
        """
        with self._lock:
            view = self._view = self._view or TableView(open_shelf(self._settings))
            try:
                generation = owned_generation(self._settings)
                snapshot = self._read_only(view) if generation is None else self._read_own(view, generation)
            except AwayError as error:
                snapshot = self._read_unchecked(view, error)
            except (StoreError, ModelError) as error:
                raise TableUnavailableError(str(error)) from error
            self._served = True
            return snapshot

    def close(self) -> None:
        with self._lock:
            if self._view:
                self._view.shelf.close()
                self._view = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_only(self, view: TableView) -> Snapshot:
        try:
            return view.read().snapshot
        except TableMissingError:
            # Only a home in which nothing was ever added is known to be empty.
            if self._settings.redis_url or view.has_read:
                raise
            return _empty()

    def _read_unchecked(self, view: TableView, away: AwayError) -> Snapshot:
        """Nobody can change the catalogue while its database is away, so the table as published is still good."""
        try:
            return view.read().snapshot
        except (TableUnavailableError, ModelError) as error:
            raise TableUnavailableError(f"{away} {error}") from error

    def _read_own(self, view: TableView, generation: Generation) -> Snapshot:
        patience_s = _PATIENCE_S
        try:
            reading = view.read()
        except TableRefusedError:
            raise
        except TableUnavailableError:
            # Out of reach, or another's: then there is nothing to repair, and this says so.
            view.shelf.check(generation.catalogue_id)
        else:
            if reading.manifest.generation == generation:
                return reading.snapshot
            if reading.manifest.generation.catalogue_id == generation.catalogue_id and self._served:
                # Whoever holds the lock is about to publish.
                patience_s = 0
        # A large merge would hold up a caller that is already matching.
        self._repair(patience_s, merge=not self._served)
        reading = view.read()
        if reading.manifest.generation.catalogue_id != generation.catalogue_id:
            raise TableUnavailableError(f"The table in {view.shelf.place} is not this catalogue's.")
        return reading.snapshot

    def _repair(self, patience_s: float, *, merge: bool) -> None:
        from airtally.catalogue.keeper import Keeper

        with closing(Keeper(self._settings)) as keeper, suppress(BusyError), keeper.database.locked(patience_s):
            keeper.publish(merge=merge)


def open_table(settings: Settings) -> TableReader:
    return TableReader(settings)


@cache
def _empty() -> Snapshot:
    return Snapshot(default_model("audio"), (), ())
