"""Which channels were configured when, and by which watch.

A channel stays configured while its watch is off, so that this time is an outage. It ends when a reload drops it, or
when the next watch on the same home starts without it. If that watch has no channel in common with the last one, it may
be another configuration altogether: the end is then only presumed, and is undone if the channel returns.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import sqlalchemy as sa

from airtally.history.columns import ms, storable, upsert
from airtally.history.health import Change, Health
from airtally.store.schema import channels, periods, watches

QUIET_MS = 10_000
"""A running watch reports every second. One that has not for this long is taken to be gone."""

Ending = Literal["stopped", "killed", "restored from a backup"]


@dataclass(frozen=True)
class Channel:
    name: str
    time_zone: str = "UTC"
    labels: Mapping[str, str] = field(default_factory=dict)


class Roster:
    """Lives for one transaction. Every change may be repeated."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    def channels(self) -> dict[str, Channel]:
        rows = self._connection.execute(sa.select(channels))
        return {row.name: Channel(row.name, row.time_zone, json.loads(row.labels)) for row in rows}

    def periods(self, *conditions: Any) -> Sequence[Any]:
        """Oldest first, each with the `home`, `seen_ms` and `ending` of its last watch."""
        query = sa.select(periods, watches.c.home, watches.c.seen_ms, watches.c.ending).join(watches).where(*conditions)
        return self._connection.execute(query.order_by(periods.c.since_ms)).all()

    def running(self, now: float) -> bool:
        alive = watches.c.ending.is_(None), watches.c.seen_ms > ms(now) - QUIET_MS
        return self._connection.execute(sa.select(watches.c.id).where(*alive).limit(1)).first() is not None

    def describe(self, described: Sequence[Channel]) -> None:
        insert = upsert(self._connection, channels)
        values = {"time_zone": insert.excluded.time_zone, "labels": insert.excluded.labels}
        rows = [storable(vars(each) | {"labels": json.dumps(dict(each.labels))}) for each in described]
        if rows:
            self._connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_=values), rows)

    def beat(self, watch: str, home: str, at: float) -> None:
        insert = upsert(self._connection, watches).values(storable({"id": watch, "home": home, "seen_ms": ms(at)}))
        self._connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_ms": ms(at)}))

    def configure(self, watch: str, home: str, at: float, configured: Sequence[Channel]) -> None:
        self.beat(watch, home, at)
        self.describe(configured)
        names, at_ms = {channel.name for channel in configured}, ms(at)
        unsettled = self.periods(periods.c.until_ms.is_(None) | periods.c.presumed)
        continued = {period.watch for period in unsettled if period.channel in names}
        missing = set(names)
        for period in unsettled:
            own, ended = period.watch == watch, period.ending is not None
            if period.channel in names:
                if own or ended or period.seen_ms < at_ms - QUIET_MS:
                    missing.discard(period.channel)
                    if not own:
                        self.end(period.watch, None, "killed")
                        self._change(period, watch=watch, until_ms=None, presumed=False)
            elif period.since_ms <= at_ms and (own or (ended and period.home == home)):
                presumed = not own and period.watch not in continued
                self._change(period, until_ms=period.until_ms or at_ms, presumed=presumed)
        row = {"since_ms": at_ms, "opened_by": watch, "watch": watch, "presumed": False}
        if rows := [row | {"channel": name} for name in missing]:
            self._connection.execute(upsert(self._connection, periods).on_conflict_do_nothing(), rows)

    def end(self, watch: str, at: float | None, ending: Ending) -> None:
        """Without `at`, it ended when it was last seen."""
        health = Health(self._connection)
        for period in self.periods(watches.c.id == watch, watches.c.ending.is_(None), periods.c.until_ms.is_(None)):
            latest = health.latest(period.channel)
            if ending != "stopped" or latest is None or latest.cause != "stopped":
                when = period.seen_ms / 1000 if at is None else at
                health.put(Change(period.channel, when, "down", "stopped", f"Airtally was {ending}"))
        values = {"ending": ending} | ({} if at is None else {"seen_ms": ms(at)})
        self._connection.execute(watches.update().where(watches.c.id == watch, watches.c.ending.is_(None)), values)

    def _change(self, period: Any, **values: object) -> None:
        key = {"channel": period.channel, "since_ms": period.since_ms, "opened_by": period.opened_by}
        self._connection.execute(periods.update().filter_by(**key).values(values))
