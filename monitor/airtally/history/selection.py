"""Which part of history is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Selection:
    """From `since` up to, but not including, `until`, in seconds since the epoch. What is left empty selects all."""

    channels: Sequence[str] = ()
    since: float | None = None
    until: float | None = None
