"""Any layout to mono, putting right a side that is wired the wrong way round.

The polarity of the second channel is judged in windows counted from the first sample, so the output does not depend
on how the input is cut into blocks.
"""

from collections.abc import Sequence

import numpy as np

from airtally.media.samples import Samples
from airtally_models.jit import summing_kernel

_WINDOW_S = 0.1
_CERTAIN = 0.98  # A window whose sides correlate this strongly, either way, settles its own polarity.
# Any other keeps the polarity that the trend last gave. A wide mix can stay near -0.7 for minutes, and must still be
# summed as a mono transmitter would sum it.
_INVERTED, _UPRIGHT = -0.85, 0.4
_TREND_STEP = 0.05
_WEIGHTS = {"FL": 0.5, "FR": 0.5, "FC": 0.707, "LFE": 0.0, "LFE2": 0.0}
_SURROUND_WEIGHT = 0.354


@summing_kernel
def _mix(
    planes: Samples, weights: Samples, window: int, trend: float, miswired: bool, out: Samples
) -> tuple[float, bool]:
    for start in range(0, len(out), window):
        mono = out[start : start + window]
        left, right = planes[0, start : start + window], planes[1, start : start + window]
        product = energy = np.float32(0)
        for n in range(len(mono)):
            product += left[n] * right[n]
            energy += left[n] * left[n] + right[n] * right[n]
        correlation = 0.0
        if 0 < energy < np.inf:
            correlation = 2.0 * float(product / energy)
            trend += _TREND_STEP * (correlation - trend)
        miswired = trend < (_UPRIGHT if miswired else _INVERTED)
        inverted = correlation < 0 if abs(correlation) > _CERTAIN else miswired
        left_weight, right_weight = weights[0], -weights[1] if inverted else weights[1]
        for n in range(len(mono)):
            mono[n] = left_weight * left[n] + right_weight * right[n]
        for channel in range(2, len(weights)):
            plane, weight = planes[channel, start : start + window], weights[channel]
            for n in range(len(mono)):
                mono[n] += weight * plane[n]
    return trend, miswired


class Downmixer:
    """`channels` holds FFmpeg's names (FL, FR, FC, LFE...). Channels that have no such places are averaged."""

    def __init__(self, rate: int, channels: Sequence[str]) -> None:
        if "FL" in channels:
            self._weights = np.array([_WEIGHTS.get(name, _SURROUND_WEIGHT) for name in channels], np.float32)
        else:
            self._weights = np.full(len(channels), 1 / len(channels), np.float32)
        self._window = max(1, round(rate * _WINDOW_S))
        self._held: Samples = np.empty((len(channels), 0), np.float32)
        self._trend, self._miswired = 0.0, False

    def feed(self, planes: Sequence[Samples]) -> Samples:
        """Takes one array of samples for each channel."""
        if len(planes) == 1:
            return planes[0]
        waiting = self._held.shape[1]
        joined = np.empty((len(planes), waiting + len(planes[0])), np.float32)
        joined[:, :waiting] = self._held
        for row, plane in zip(joined, planes, strict=True):
            row[waiting:] = plane
        return self._take(joined, joined.shape[1] // self._window * self._window)

    def finish(self) -> Samples:
        waiting = self._held.shape[1]
        return self._take(self._held, waiting) if waiting else np.empty(0, np.float32)

    def _take(self, planes: Samples, count: int) -> Samples:
        mono = np.empty(count, np.float32)
        self._trend, self._miswired = _mix(planes, self._weights, self._window, self._trend, self._miswired, mono)
        self._held = planes[:, count:].copy()
        return mono
