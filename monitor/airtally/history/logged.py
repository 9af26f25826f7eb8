"""An airing as history holds it."""

from dataclasses import dataclass

from airtally.core.airing import Airing
from airtally.history.times import rfc3339
from airtally.records import airing_record


@dataclass(frozen=True)
class LoggedAiring:
    """The `start` and `end` of `airing` are seconds since the epoch."""

    airing: Airing
    revision: int
    source: str = ""
    at_connection: bool = False
    stream_title: str | None = None
    retracted: bool = False
    superseded_by: str | None = None

    def record(self) -> dict[str, object]:
        fields = airing_record(self.airing)
        del fields["start"], fields["end"]
        return fields | {
            "started_at": rfc3339(self.airing.start),
            "ended_at": rfc3339(self.airing.end),
            "revision": self.revision,
            "source": self.source,
            "at_connection": self.at_connection,
            "stream_title": self.stream_title,
        }
