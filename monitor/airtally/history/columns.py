"""Values as both databases can hold them, and statements that differ between the two."""

import re
from collections.abc import Iterator
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from airtally.history.selection import Selection

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_ROWS_PER_FETCH = 1000


def ms(epoch_s: float) -> int:
    return round(epoch_s * 1000)


def storable(row: dict[str, Any]) -> dict[str, Any]:
    """A stream's title or a server's message may hold what is not text to a database."""
    return {name: _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value for name, value in row.items()}


def upsert(connection: sa.Connection, table: sa.Table) -> postgresql.Insert | sqlite.Insert:
    return postgresql.insert(table) if connection.dialect.name == "postgresql" else sqlite.insert(table)


def selected(table: sa.Table, selection: Selection) -> "sa.Select[*tuple[Any, ...]]":
    """Of a table whose rows have a `channel` and an `at_ms`, in that order."""
    query = sa.select(table).order_by(table.c.channel, table.c.at_ms)
    if selection.channels:
        query = query.where(table.c.channel.in_(selection.channels))
    if selection.since is not None:
        query = query.where(table.c.at_ms >= ms(selection.since))
    if selection.until is not None:
        query = query.where(table.c.at_ms < ms(selection.until))
    return query


def streamed(connection: sa.Connection, query: "sa.Select[*tuple[Any, ...]]") -> Iterator[Any]:
    """The rows, in constant memory."""
    with connection.execute(query.execution_options(yield_per=_ROWS_PER_FETCH)) as result:
        yield from result
