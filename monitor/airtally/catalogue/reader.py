"""The table, for those who match against it."""

import threading
from contextlib import closing, suppress
from functools import cache
from typing import Self

from airtally.catalogue.shelves import open_shelf
from airtally.core.reference import Medium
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
        self._views: dict[Medium, TableView] = {}
        self._served: set[Medium] = set()
        self._lock = threading.Lock()

    def snapshot(self, medium: Medium = "audio") -> Snapshot:
        """The table now: the same object until it changes, and usable in a forked child. Cheap enough to poll.

        Raises `TableUnavailableError` rather than return a table that is missing, incomplete or out of reach.
        """
        with self._lock:
            if medium not in self._views:
                self._views[medium] = TableView(open_shelf(self._settings, medium))
            try:
                generation = owned_generation(self._settings, medium)
                snapshot = self._read_only(medium) if generation is None else self._read_own(medium, generation)
            except AwayError as error:
                snapshot = self._read_unchecked(medium, error)
            except (StoreError, ModelError) as error:
                raise TableUnavailableError(str(error)) from error
            self._served.add(medium)
            return snapshot

    def close(self) -> None:
        with self._lock:
            while self._views:
                self._views.popitem()[1].shelf.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_only(self, medium: Medium) -> Snapshot:
        view = self._views[medium]
        try:
            return view.read().snapshot
        except TableMissingError:
            # Only a home in which nothing was ever added is known to be empty.
            if self._settings.redis_url or view.has_read:
                raise
            return _empty(medium)

    def _read_unchecked(self, medium: Medium, away: AwayError) -> Snapshot:
        """Nobody can change the catalogue while its database is away, so the table as published is still good."""
        try:
            return self._views[medium].read().snapshot
        except (TableUnavailableError, ModelError) as error:
            raise TableUnavailableError(f"{away} {error}") from error

    def _read_own(self, medium: Medium, generation: Generation) -> Snapshot:
        view = self._views[medium]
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
            if reading.manifest.generation.catalogue_id == generation.catalogue_id and medium in self._served:
                # Whoever holds the lock is about to publish.
                patience_s = 0
        # A large merge would hold up a caller that is already matching.
        self._repair(patience_s, merge=medium not in self._served)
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
def _empty(medium: Medium) -> Snapshot:
    return Snapshot(default_model(medium), (), ())
