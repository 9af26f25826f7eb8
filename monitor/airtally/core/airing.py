"""What the tracker reports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from airtally.core.reference import Kind


@dataclass(frozen=True)
class Airing:
    """One play of one reference on one channel.

    `start` and `end` are seconds on the channel's own timeline, which counts every sample fed and every
    stretch skipped. `reference_start` and `reference_end` are seconds into the reference.
    """

    id: str
    channel: str
    reference: str
    kind: Kind
    start: float
    end: float
    complete: bool | None
    coverage: float
    confidence: float
    speed: float
    reference_start: float
    reference_end: float
    matched: Literal["audio", "video", "both"]
    version: int = 1
    aliases: tuple[str, ...] = ()
    alternatives: tuple[str, ...] = ()
    """Other references that fit the air equally well, as when a spot is cut before the tag that sets it apart."""
    within: str | None = None
    """The id of the ad's airing under which this track was the bed."""
    metadata: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class AiringEvent:
    """`started` is always followed, under the same airing id and a higher revision, by `ended` or `retracted`."""

    event: Literal["started", "ended", "retracted"]
    revision: int
    airing: Airing
    decided_at: float
    """How far the channel's timeline had come when this was decided, in seconds."""
