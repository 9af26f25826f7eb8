"""The backlog that a server sends on connecting, or after a stall. Only when it is over can it be dated."""

import math

from airtally_workers.replay import KEPT_S, ReplayCheck
from airtally_workers.stretches import Block

_GAIN_S = 0.05
_SETTLE_S = 0.5
"""A burst is over when, for this long, the audio has gained less than `_GAIN_S` on the clock."""
_MAX_SETTLE_S = 5.0
_MAX_HELD_S = KEPT_S + 5


class Burst:
    """Held blocks, and the time at which the first of them must have begun."""

    def __init__(self, replay: ReplayCheck | None) -> None:
        self.replay = replay
        self.blocks: list[Block] = []
        self.seconds = 0.0
        self.began_at = math.inf
        self._gained_at = -math.inf
        self._began_at_last_gain = math.inf
        self._steady = self._settled = False

    @property
    def flooding(self) -> bool:
        return not self._settled and self.seconds >= _MAX_HELD_S

    @property
    def over(self) -> bool:
        return (self._settled and not self._replaying) or self.seconds >= _MAX_HELD_S

    @property
    def _replaying(self) -> bool:
        return self.replay is not None and not self.replay.decided

    def abandoned(self, now: float) -> bool:
        """Whether it has waited long enough for a block that would settle it."""
        last = self.blocks[-1]
        since = last.received_at if self._replaying else self._gained_at
        return now - since > _MAX_SETTLE_S + last.feed.lump_s

    def add(self, block: Block) -> None:
        # Only a block that had to be waited for shows that the one before it was the newest that the server had.
        waited = bool(self.blocks) and block.received_at - self.blocks[-1].received_at > block.seconds / 2
        self.blocks.append(block)
        self.seconds += block.seconds
        self._settled |= self._steady and waited
        began_at = block.received_at - self.seconds
        self.began_at = min(self.began_at, began_at)
        if began_at < self._began_at_last_gain - _GAIN_S:
            self._began_at_last_gain, self._gained_at = began_at, block.received_at
        on_time = began_at < self.began_at + _SETTLE_S / 2
        self._steady = on_time and block.received_at - self._gained_at >= _SETTLE_S
        if self.replay:
            self.replay.feed(block.samples)
