"""What a supervisor and its worker say to each other. Both run the same code, so the format needs no version."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from airtally_workers.channel_config import ChannelConfig
from airtally_workers.events import Checkpoint, Event
from airtally_workers.metrics import Metrics
from airtally_workers.tally import Values

Report = Callable[[Event | Checkpoint], None]


class Loop(Protocol):
    """What a worker runs: a `Watcher`, or in tests something that misbehaves."""

    @property
    def progress_at(self) -> float: ...

    @property
    def busy_with(self) -> str | None: ...

    @property
    def finished(self) -> bool: ...

    def apply(self, channels: Sequence[ChannelConfig]) -> None: ...

    def run(self) -> None: ...

    def stop(self) -> None: ...


Job = Callable[[Report, Metrics], AbstractContextManager[Loop]]
"""Pickled, and called in the worker. It may take long, and raises `AirtallyError` if the work cannot be done."""


@dataclass(frozen=True)
class Assign:
    serial: int
    channels: tuple[ChannelConfig, ...]


@dataclass(frozen=True)
class Pulse:
    """`progress_at` is on the monotonic clock, which processes share. The loop has taken up assignment `serial`.

    `stuck_on` is the channel that the loop is working on, if it has not turned since the last pulse.
    """

    progress_at: float
    stuck_on: str | None
    serial: int
    finished: bool
    measured: Values
    dropped: int
    memory_bytes: float


@dataclass(frozen=True)
class Refusal:
    """The worker is giving up, through no fault of a channel."""

    reason: str


Message = Event | Checkpoint | Pulse | Refusal | logging.LogRecord
