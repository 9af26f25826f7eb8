"""Where the database is."""

from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from airtally.errors import AirtallyError
from airtally.settings import Settings

_SQLITE = "sqlite:///"
_POSTGRES = ("postgresql", "postgres", "postgresql+psycopg")


class StoreError(AirtallyError):
    """The database or the folder of originals cannot be used."""


class BusyError(StoreError):
    """Another process holds the catalogue's lock."""


class AwayError(StoreError):
    """The database is out of reach, locked or out of room, which may pass."""


@dataclass(frozen=True)
class Server:
    """A PostgreSQL database. As text it names no secret."""

    url: str = field(repr=False)
    place: str

    def __str__(self) -> str:
        return self.place


def locate(settings: Settings) -> Path | Server:
    url = settings.database_url
    if url is None:
        return settings.home / "airtally.db"
    scheme, _, rest = url.partition("://")
    if scheme in _POSTGRES:
        return _server(f"postgresql://{rest}")
    path = url.removeprefix(_SQLITE)
    if path in (url, "", ":memory:") or "?" in path:
        raise StoreError(
            "The database URL must name an SQLite file, as in sqlite:////var/lib/airtally/airtally.db, "
            "or a PostgreSQL database, as in postgresql://USER@HOST/NAME."
        )
    return Path(path).absolute()


def invalid_url() -> StoreError:
    return StoreError(
        "The PostgreSQL URL is not valid. Write it as postgresql://USER@HOST:PORT/NAME, with any password after "
        "USER and a colon, and any / ? # % @ or space in it percent-encoded."
    )


def _server(url: str) -> Server:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise invalid_url() from None
    # A raw / ? # or @ in a password would make part of it the host, and so put it in messages.
    if "@" in parts.path + parts.query + parts.fragment or parts.netloc.count("@") > 1:
        raise invalid_url()
    return Server(url, f"postgresql://{parts.netloc.rpartition('@')[2]}{parts.path}")
