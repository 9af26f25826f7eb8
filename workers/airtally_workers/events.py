"""What a live channel reports, and its published form (docs/events.md). Times here are seconds since the epoch."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from airtally.core.airing import Airing
from airtally.records import airing_record

SCHEMA = 1
"""Rises when a field is removed or changes its meaning, not when one is added."""

State = Literal["connecting", "live", "down"]
Cause = Literal["source", "table", "stopped"]


@dataclass(frozen=True)
class LiveAiringEvent:
    event: Literal["started", "ended", "retracted"]
    revision: int
    airing: Airing
    started_at: float
    ended_at: float
    at: float


@dataclass(frozen=True)
class HealthEvent:
    """A channel is monitored only while it is `live`."""

    channel: str
    state: State
    cause: Cause | None
    reason: str | None
    at: float


Event = LiveAiringEvent | HealthEvent


def event_record(event: Event) -> dict[str, object]:
    if isinstance(event, HealthEvent):
        health = {"channel": event.channel, "state": event.state, "cause": event.cause, "reason": event.reason}
        return {"schema": SCHEMA, "event": "health", "at": rfc3339(event.at), **health}
    airing = {name: value for name, value in airing_record(event.airing).items() if name not in ("start", "end")}
    return {
        "schema": SCHEMA,
        "event": event.event,
        "at": rfc3339(event.at),
        "revision": event.revision,
        **airing,
        "started_at": rfc3339(event.started_at),
        "ended_at": rfc3339(event.ended_at),
    }


def rfc3339(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
