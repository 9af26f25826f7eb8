"""A streaming polyphase resampler, with a filter no longer than fingerprints need.

Output sample n is the signal at exactly n / target_rate seconds: positions are counted in integers and the filter is
centred, so there is neither delay nor drift. The output does not depend on how the input is cut into blocks.
"""

import math
from functools import lru_cache

import numpy as np

from airtally.media.samples import Samples
from airtally_models.jit import summing_kernel

PASSBAND = 0.43
"""The share of the lower rate up to which the response is flat and free of aliases."""
_REJECTION_DB = 52
_TAP_MULTIPLE = 32  # What one turn of the vectorised loop consumes; a remainder would be summed one tap at a time.
_MAX_PHASES = 1024


@lru_cache(maxsize=16)
def _design(up: int, down: int) -> Samples:
    """Kaiser-windowed sincs, shape (phases, taps). Row p interpolates at p / phases past tap `taps // 2 - 1`."""
    band = min(1.0, up / down)
    transition = 2 * math.pi * (1 - 2 * PASSBAND) * band
    taps = _TAP_MULTIPLE * math.ceil((_REJECTION_DB - 7.95) / (2.285 * transition) / _TAP_MULTIPLE)
    beta = 0.1102 * (2.285 * transition * taps + 7.95 - 8.7)
    phases = min(up, _MAX_PHASES)
    offsets = np.arange(taps) - (taps // 2 - 1) - np.arange(phases)[:, None] / phases
    filters = np.sinc(band * offsets) * np.i0(beta * np.sqrt(1 - (2 * offsets / taps) ** 2))
    return np.asarray(filters / filters.sum(axis=1, keepdims=True), np.float32)


@summing_kernel
def _filter(samples: Samples, filters: Samples, phase: int, up: int, down: int, count: int) -> Samples:
    """Outputs that lie `up` apart use the same filter, so four are summed at once: memory reads set the pace."""
    phases, taps = filters.shape
    whole, part = divmod(down, up)
    last = len(samples) - taps
    out = np.empty(count + 3 * up, np.float32)
    first = 0
    for group in range(0, count, 4 * up):
        for n in range(group, min(group + up, count)):
            # Unsigned indices spare the test for negative ones, which would keep the loop from being vectorised.
            row = np.uint64(phase if phases == up else phase * phases // up)
            second, third, fourth = min(first + down, last), min(first + 2 * down, last), min(first + 3 * down, last)
            a = b = c = d = np.float32(0)
            for tap in range(taps):
                weight = filters[row, tap]
                a += weight * samples[np.uint64(first + tap)]
                b += weight * samples[np.uint64(second + tap)]
                c += weight * samples[np.uint64(third + tap)]
                d += weight * samples[np.uint64(fourth + tap)]
            out[n], out[n + up], out[n + 2 * up], out[n + 3 * up] = a, b, c, d
            first += whole
            phase += part
            if phase >= up:
                phase -= up
                first += 1
        first += 3 * down
    return out[:count]


class Resampler:
    def __init__(self, rate: int, target_rate: int) -> None:
        common = math.gcd(rate, target_rate)
        self._up, self._down = target_rate // common, rate // common
        self._filters = _design(self._up, self._down)
        self._taps: int = self._filters.shape[1]
        self._held: Samples = np.zeros(self._taps // 2 - 1, np.float32)
        self._phase = 0

    def feed(self, samples: Samples) -> Samples:
        if self._up == self._down:
            return samples
        held = np.concatenate([self._held, samples])
        starts = len(held) - self._taps + 1
        count = max(0, -((self._phase - starts * self._up) // self._down))
        out = _filter(held, self._filters, self._phase, self._up, self._down, count)
        used, self._phase = divmod(self._phase + count * self._down, self._up)
        self._held = held[used:].copy()
        return out

    def finish(self) -> Samples:
        """The last outputs, which were waiting for input that will not come."""
        return self.feed(np.zeros(0 if self._up == self._down else self._taps // 2, np.float32))
