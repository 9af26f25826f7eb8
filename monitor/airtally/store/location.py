"""Where the database is."""

from pathlib import Path

from airtally.errors import AirtallyError
from airtally.settings import Settings

_SQLITE = "sqlite:///"


class StoreError(AirtallyError):
    """The database or the folder of originals cannot be used."""


class BusyError(StoreError):
    """Another process holds the catalogue's lock."""


def database_path(settings: Settings) -> Path:
    if settings.database_url is None:
        return settings.home / "airtally.db"
    path = settings.database_url.removeprefix(_SQLITE)
    if path in (settings.database_url, "", ":memory:") or "?" in path:
        raise StoreError("The database URL must name an SQLite file, as in sqlite:////var/lib/airtally/airtally.db.")
    return Path(path).absolute()
