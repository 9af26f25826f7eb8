"""Writes spooled entries into the database."""

import json
import logging
import time
from collections.abc import Callable, Sequence

import sqlalchemy as sa

from airtally.history.airings import Airings
from airtally.history.cues import Cues
from airtally.history.health import Change, Health
from airtally.history.logged import LoggedCue
from airtally.history.roster import Channel, Roster
from airtally.history.spans import Span, Spans
from airtally.settings import Settings
from airtally.store.database import Database
from airtally.store.location import StoreError
from airtally_workers.events import LiveAiringEvent
from airtally_workers.recorder.entries import airing_event, as_event, as_logged

logger = logging.getLogger(__name__)

Stored = Callable[[LiveAiringEvent, Sequence[LiveAiringEvent]], None]
"""Told of each airing event, with the corrections that it caused, once they are committed."""

_MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, sa.exc.DataError, sa.exc.IntegrityError)


class Scribe:
    def __init__(self, settings: Settings, stored: Stored, lost: Callable[[], None]) -> None:
        self._settings, self._stored, self._lost = settings, stored, lost
        self._database: Database | None = None

    def open(self) -> Database:
        self._database = self._database or Database(self._settings)
        return self._database

    def __call__(self, entries: Sequence[str]) -> None:
        """An entry that can never be stored is logged and passed over, so that it does not hold up the rest."""
        try:
            self._commit(entries)
        except (StoreError, *_MALFORMED) as error:
            if isinstance(error, StoreError) and not isinstance(error.__cause__, _MALFORMED):
                self._database = None  # What comes back may be a new one, without tables.
                raise
            if len(entries) > 1:
                self(entries[: len(entries) // 2])
                self(entries[len(entries) // 2 :])
            else:
                logger.error("History cannot hold this (%s): %.2000s", error, entries[0])
                self._lost()

    def _commit(self, entries: Sequence[str]) -> None:
        spans, outcomes = [], []
        with self.open().writing() as connection:
            airings, roster = Airings(connection), Roster(connection)
            for kind, fields in map(json.loads, entries):
                match kind:
                    case "span":
                        spans.append(Span(**fields))
                    case "airing":
                        event = airing_event(fields)
                        outcomes.append((event, airings.put(as_logged(event))))
                    case "health":
                        Health(connection).put(Change(**fields))
                    case "cue":
                        Cues(connection).put(LoggedCue(**fields))
                    case "beat":
                        roster.beat(**fields)
                    case "configure":
                        roster.configure(**fields | {"configured": [Channel(**each) for each in fields["configured"]]})
                    case "end":
                        roster.end(**fields)
                    case _:
                        raise ValueError("its kind is unknown")
            Spans(connection).put(spans)
        for event, corrections in outcomes:
            self._stored(event, [as_event(correction, time.time()) for correction in corrections])
