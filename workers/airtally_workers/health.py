"""A channel's state, from what its source and the table are doing."""

import numpy as np

from airtally_workers.events import Cause, State
from airtally_workers.screen import Screen
from airtally_workers.stretches import Block

Report = tuple[State, Cause | None, str | None]

SILENT_AFTER_S = 10.0
_SILENCE = 10 ** (-60 / 10)
_STALLED_AFTER_S = 4.0
_LIVE: Report = ("live", None, None)
_SILENT = f"the sound has been under -60 dBFS for {SILENT_AFTER_S:g} s"


class Health:
    """Dead air is received and matched, so `silent`, `black` and `frozen` are no outage.

    Only a track that the present connection has brought can be missed. `silent` outranks the other two, so that it
    means the same whether or not pictures are watched.
    """

    def __init__(self) -> None:
        self.source: Report = ("connecting", None, None)
        self.table_fault: str | None = None
        self.has_pictures = self._has_sound = False
        self._screen = Screen()
        self._quiet_s = 0.0
        self._stalls_at = float("inf")

    @property
    def report(self) -> Report:
        if self.table_fault and self.source[1] is None:
            return "down", "table", self.table_fault
        return self.source

    def receive(self, block: Block) -> None:
        if not block.into_s:
            self.has_pictures = self._has_sound = False
        if block.lost:
            if block.lost[0] != "source":
                self.source = ("down", *block.lost)
            return
        self._has_sound |= not block.mute
        self.has_pictures |= block.pictures is not None
        if self.has_pictures:
            self._screen.show(block.pictures, block.seconds)
        quiet = self._has_sound and float(np.dot(block.samples, block.samples)) < _SILENCE * len(block.samples)
        self._quiet_s = self._quiet_s + block.seconds if quiet else 0.0
        self.source = self._on_air()
        self._stalls_at = block.received_at + _STALLED_AFTER_S + 2 * block.feed.lump_s

    def fail(self, reason: str, *, stalled: bool) -> None:
        self.source = ("stalled" if stalled else "down", "source", reason)

    def wait(self, now: float) -> None:
        if now > self._stalls_at and self.source[1] is None:
            self.fail("the source is connected, but no sound is coming", stalled=True)

    def _on_air(self) -> Report:
        fault = self._screen.fault if self.has_pictures else None
        if self._quiet_s >= SILENT_AFTER_S:
            return "silent", None, f"{_SILENT}, and {fault[1]}" if fault else _SILENT
        return (fault[0], None, fault[1]) if fault else _LIVE
