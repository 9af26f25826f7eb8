"""Lays a channel's audio on one unbroken timeline, and ties that timeline to the clock.

Audio can arrive late but never early, so the best estimate of when position 0 was on air is the *least* recent
value of (time of arrival - position). Every second of clock time is accounted for once, as a `Block` or as `Unheard`.

After connecting, and after a stall, a server sends its backlog in a burst, and only when that is over is it known
when the audio was on air. It is held until then. What overlaps the timeline is a replay, and is dropped; what is
missing before it went unheard. Times are those of a monotonic clock, and arrive as arguments.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

_LATE_S = 2.0
"""Lateness up to this is the network's jitter."""
_GAIN_S = 0.05
_SETTLE_S = 0.5
"""A burst is over when, for this long, the audio has gained less than `_GAIN_S` on the clock."""
_MAX_SETTLE_S = 5.0
_MAX_HELD_S = 60.0
_DRIFT_WINDOW_S = 30.0
_BACKLOG_S = 10.0
"""How long a silent source's last stretch stays open, for the burst of a new connection to fill."""


@dataclass(frozen=True)
class Block:
    """Mono samples, and when the last of them was received."""

    samples: NDArray[np.float32]
    rate: int
    received_at: float

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.rate


@dataclass(frozen=True)
class Unheard:
    seconds: float


Stretch = Block | Unheard


class _Burst:
    """Held blocks, and the time at which the first of them must have begun."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self.seconds = 0.0
        self.began_at = math.inf
        self.gained_at = -math.inf
        self.over = False
        self._began_at_last_gain = math.inf
        self._steady = False

    def add(self, block: Block) -> None:
        # Only a block that had to be waited for shows that the one before it was the newest that the server had.
        waited = bool(self.blocks) and block.received_at - self.blocks[-1].received_at > block.seconds / 2
        self.blocks.append(block)
        self.seconds += block.seconds
        self.over = (self._steady and waited) or self.seconds >= _MAX_HELD_S
        began_at = block.received_at - self.seconds
        self.began_at = min(self.began_at, began_at)
        if began_at < self._began_at_last_gain - _GAIN_S:
            self._began_at_last_gain, self.gained_at = began_at, block.received_at
        on_time = began_at < self.began_at + _SETTLE_S / 2
        self._steady = on_time and block.received_at - self.gained_at >= _SETTLE_S


class Timeline:
    """Each method returns the stretches that follow those returned before."""

    def __init__(self) -> None:
        self.position_s = 0.0
        self._origins = [math.inf, math.inf]  # The least in the last drift window, and in this one.
        self._window_end_s = _DRIFT_WINDOW_S
        self._burst: _Burst | None = None
        self._continuous = False

    @property
    def origin(self) -> float:
        """When position 0 was on air. Infinite until the first audio is released."""
        return min(self._origins)

    def arrive(self, block: Block) -> list[Stretch]:
        if self._burst is None:
            if self._continuous and block.received_at - block.seconds - self._reached_at <= _LATE_S:
                return [self._place(block)]
            self._burst = _Burst()
        self._burst.add(block)
        caught_up = self._continuous and self._burst.began_at - self._reached_at <= _LATE_S
        return self._release() if caught_up or self._burst.over else []

    def disconnect(self) -> list[Stretch]:
        """The next block, if any, does not follow from the last."""
        stretches = self._release()
        self._continuous = False
        return stretches

    def wait(self, now: float) -> list[Stretch]:
        """Time has passed, and every block received before `now` has arrived."""
        if self._burst is not None:
            return self._release() if now - self._burst.gained_at > _MAX_SETTLE_S else []
        if (lost_s := now - _BACKLOG_S - self._reached_at) <= 0:
            return []
        self._continuous = False
        return [self._skip(lost_s)]

    @property
    def _reached_at(self) -> float:
        return self.origin + self.position_s

    def _release(self) -> list[Stretch]:
        if (burst := self._burst) is None:
            return []
        missing_s = burst.began_at - self._reached_at
        if math.isinf(missing_s) or (self._continuous and missing_s <= _LATE_S):
            missing_s = 0.0
        stretches: list[Stretch] = [self._skip(missing_s)] if missing_s > 0 else []
        replayed_s = max(0.0, -missing_s)
        for block in burst.blocks:
            if len(fresh := block.samples[max(0, round(replayed_s * block.rate)) :]):
                stretches.append(self._place(replace(block, samples=fresh)))
            replayed_s -= block.seconds
        self._burst, self._continuous = None, True
        return stretches

    def _skip(self, seconds: float) -> Unheard:
        self.position_s += seconds
        self._window_end_s += seconds
        return Unheard(seconds)

    def _place(self, block: Block) -> Block:
        self.position_s += block.seconds
        if self.position_s > self._window_end_s:
            # Forgetting old arrivals lets the origin follow a station whose clock is slower than ours.
            self._origins = [self._origins[1], math.inf]
            self._window_end_s = self.position_s + _DRIFT_WINDOW_S
        self._origins[1] = min(self._origins[1], block.received_at - self.position_s)
        return block
