"""Reads with plain SQL. Listing and polling would otherwise spend most of their time importing SQLAlchemy."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from airtally.core.reference import Medium, Reference
from airtally.settings import Settings
from airtally.store.generation import LATEST_GENERATION, Generation
from airtally.store.location import StoreError, database_path

REVISION = "0001"
"""The newest migration."""

LIVE_REFERENCES = """
    SELECT versions.serial, reference, kind, duration_s, version, metadata
    FROM versions JOIN recordings ON recordings.serial = versions.serial
    WHERE retired_at IS NULL {condition} ORDER BY versions.number
"""


def group_references(rows: Iterable[Any]) -> dict[int, list[Reference]]:
    """Rows of `LIVE_REFERENCES` by serial. The first in each group names its airings."""
    groups = defaultdict(list)
    for serial, *row in rows:
        groups[serial].append(row)
    return {
        serial: [
            Reference(id, kind, duration_s, version, tuple(row[0] for row in group if row[0] != id), json.loads(text))
            for id, kind, duration_s, version, text in group
        ]
        for serial, group in groups.items()
    }


def list_references(settings: Settings) -> list[Reference]:
    groups = group_references(_query(settings, LIVE_REFERENCES.format(condition="")))
    return sorted((reference for group in groups.values() for reference in group), key=lambda each: each.id)


def owned_generation(settings: Settings, medium: Medium) -> Generation | None:
    """None if this home has never catalogued the medium, and so has no table of its own."""
    sql = f"SELECT latest.* FROM ({LATEST_GENERATION}) AS latest, models WHERE medium = ?"
    return next(map(Generation._make, _query(settings, sql, medium)), None)


def schema_revision(path: Path) -> str | None:
    if not _run(path, "SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'"):
        return None
    return next((revision for (revision,) in _run(path, "SELECT version_num FROM alembic_version")), None)


def _query(settings: Settings, sql: str, *values: str) -> list[Any]:
    path = database_path(settings)
    if path.exists() and schema_revision(path) != REVISION:
        from airtally.store.database import Database

        Database(settings).close()
    return _run(path, sql, *values)


def _run(path: Path, sql: str, *values: str) -> list[Any]:
    """Finds nothing where there is no database, and makes none."""
    try:
        if not path.exists():
            return []
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, timeout=30)) as connection:
            return connection.execute(sql, values).fetchall()
    except (sqlite3.Error, OSError) as error:
        raise StoreError(f"The database {path} cannot be read: {error}.") from error
