"""The SCTE-35 cues that each channel carried."""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa

from airtally.history.columns import ms, selected, storable, streamed
from airtally.history.logged import REPEAT_S, LoggedCue
from airtally.history.selection import Selection
from airtally.store.schema import cues


class Cues:
    """Lives for one transaction."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def put(self, cue: LoggedCue) -> None:
        """One that is there already, as when a restart hears it again, is left out."""
        at = cue.takes_effect_at
        if any(map(cue.repeats, list(self.select(Selection([cue.channel], at - REPEAT_S, at + REPEAT_S))))):
            return
        row = {name: getattr(cue, name) for name in ("channel", "event_id", "duration_s", "description", "raw")}
        self._connection.execute(cues.insert(), storable(row) | {"at_ms": ms(at), "splice": cue.kind})

    def select(self, selection: Selection) -> Iterator[LoggedCue]:
        """By channel, then by time."""
        return map(_cue, streamed(self._connection, selected(cues, selection)))


def _cue(row: Any) -> LoggedCue:
    return LoggedCue(row.channel, row.at_ms / 1000, row.splice, row.event_id, row.duration_s, row.description, row.raw)
