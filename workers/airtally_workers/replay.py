"""Recognises, by its sound, a new connection that begins with what the last one ended on.

A backup feed that runs behind does this, and so does a server that rewinds. Arrival times cannot show it.
A spot that merely airs again is told apart because a replay goes on matching right up to where the old sound
stopped.
"""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from airtally.core.decoders import codes_of
from airtally.media.samples import Samples
from airtally.models import default_model
from airtally_workers.stretches import Block

KEPT_S = 75.0
_STEP_S, _LEAST_OVERLAP_S = 2.0, 1.5
_MOST_DIFFERING = 0.3
_MOST_CANDIDATES = 40
"""Silence and tones match themselves everywhere, and tell nothing."""
_FULL_SCALE = 8000


class Tail:
    """The last sound that was heard without a break."""

    def __init__(self) -> None:
        self._parts: deque[NDArray[np.int16]] = deque()
        self._samples = self._rate = 0
        self.end_s = 0.0

    def add(self, block: Block, start_s: float) -> None:
        if block.rate != self._rate or start_s - self.end_s > 0.5:
            self._parts, self._samples, self._rate = deque(), 0, block.rate
        self._parts.append((block.samples * _FULL_SCALE).astype(np.int16))
        self._samples, self.end_s = self._samples + len(block.samples), start_s + block.seconds
        while self._samples - len(self._parts[0]) > KEPT_S * self._rate:
            self._samples -= len(self._parts.popleft())

    def replay_check(self, rate: int) -> "ReplayCheck | None":
        if not default_model("audio").rate <= rate == self._rate or self._samples < 2 * _LEAST_OVERLAP_S * rate:
            return None
        return ReplayCheck(np.divide(np.concatenate(self._parts), _FULL_SCALE, dtype=np.float32), rate)


class ReplayCheck:
    """Feed it a new connection's sound until `decided`.

    The shipped model serves whatever the catalogue's is: at a higher sample rate it merely hears a lower pitch.
    """

    def __init__(self, old: Samples, rate: int) -> None:
        self._model = default_model("audio")
        self._hop, self._rate, self._old_samples = self._model.sound.hop_samples, rate, len(old)
        self._span = round(self._model.slice_s * self._model.rate)
        self._old = self._codes(old)
        self._step = round(_STEP_S * rate / self._hop)
        self._waiting: Samples = np.empty(0, np.float32)
        self._compared = 0
        least = round((_LEAST_OVERLAP_S * rate - self._span) / self._hop)
        self._offsets = np.arange(len(self._old) - max(1, least))
        self._errors = np.zeros(len(self._offsets))

    def _codes(self, samples: Samples) -> NDArray[np.uint64]:
        return np.ascontiguousarray(codes_of(self._model, samples)).view(np.uint64)

    @property
    def decided(self) -> bool:
        return not len(self._offsets) or self._offsets[0] + self._compared >= len(self._old)

    def feed(self, samples: Samples) -> None:
        if self.decided:
            return
        self._waiting = np.concatenate([self._waiting, samples])
        needed = (self._step - 1) * self._hop + self._span
        while len(self._waiting) >= needed and not self.decided:
            self._compare(self._codes(self._waiting[:needed]))
            self._waiting = self._waiting[self._step * self._hop :]

    def _compare(self, new: NDArray[np.uint64]) -> None:
        rows = self._offsets[:, None] + self._compared + np.arange(len(new))
        within = rows < len(self._old)
        differing = np.bitwise_count(self._old[np.minimum(rows, len(self._old) - 1)] ^ new).sum(axis=2) * within
        # A few slices alone, at the very end of the old sound, are too little to overturn a match.
        slices = np.maximum(within.sum(axis=1), 8 if self._compared else 1)
        shares = differing.sum(axis=1) / slices / self._model.encoder.bits
        alive = (shares < _MOST_DIFFERING) & (np.count_nonzero(shares < _MOST_DIFFERING) <= _MOST_CANDIDATES)
        self._offsets, self._errors = self._offsets[alive], (self._errors + shares)[alive]
        self._compared += len(new)

    def overlap_s(self, expected_s: float) -> float | None:
        """How much of the new sound is a replay, given how much the clock suggests. None if sound cannot tell."""
        runs = np.split(np.arange(len(self._offsets)), np.flatnonzero(np.diff(self._offsets) > 2) + 1)
        best = [self._offsets[run[np.argmin(self._errors[run])]] for run in runs if len(run) and self._compared]
        overlaps = [float(self._old_samples - offset * self._hop) / self._rate for offset in best]
        near = [overlap for overlap in overlaps if abs(overlap - expected_s) < 1]
        if near:
            return min(near, key=lambda overlap: abs(overlap - expected_s))
        # A spot that aired twice gives a second, shorter match. A loop gives many, and cannot tell.
        return overlaps[0] if 0 < len(overlaps) <= 3 else None
