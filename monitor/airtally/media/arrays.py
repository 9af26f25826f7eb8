"""Users' NumPy arrays, checked and brought to the model's rate."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from airtally.errors import MediaError
from airtally.media.convert import Converter, check_rate
from airtally.media.samples import Samples, to_float

_MAX_CHANNELS = 16
_BLOCK_S = 20
_LAYOUTS = {6: ("FL", "FR", "FC", "LFE", "BL", "BR"), 8: ("FL", "FR", "FC", "LFE", "BL", "BR", "SL", "SR")}


class ArrayConverter:
    """Takes the blocks of one recording, of shape (samples,), (samples, channels) or (channels, samples)."""

    def __init__(self, rate: int, target_rate: int) -> None:
        self._rate, self._target_rate = check_rate(rate), target_rate
        self._converter: Converter | None = None
        self._channels = 0

    def feed(self, samples: ArrayLike) -> Iterator[Samples]:
        array = np.asarray(samples)
        if array.dtype.kind not in "fiu" or array.ndim not in (1, 2):
            raise MediaError(f"Sound is an array of numbers with 1 or 2 axes, not {array.dtype} with {array.ndim}.")
        if array.dtype.kind != "f" and array.dtype.itemsize > 4:
            raise MediaError(f"Samples of type {array.dtype} have no known full scale. Use int16, int32 or floats.")
        if not array.size:
            return
        if array.dtype.kind == "f" and not np.maximum(array.max(), -array.min()) <= np.finfo(np.float32).max:
            raise MediaError("The samples hold NaN or infinity.")
        planes = np.atleast_2d(array)
        if array.ndim == 2 and self._has_channels_last(array.shape):
            planes = planes.T
        if len(planes) > _MAX_CHANNELS:
            raise MediaError(f"An array of shape {array.shape} is not sound of at most {_MAX_CHANNELS} channels.")
        if self._converter is None or len(planes) != self._channels:
            yield self.finish()
            self._channels = len(planes)
            layout = _LAYOUTS.get(self._channels, ("",) * self._channels)
            self._converter = Converter(self._rate, layout, self._target_rate)
        step = _BLOCK_S * self._rate
        for start in range(0, planes.shape[1], step):
            # A copy, since callers such as sound cards reuse their buffers.
            yield self._converter.feed(list(np.array(to_float(planes[:, start : start + step]), order="C")))

    def finish(self) -> Samples:
        """What was held back. Feeding may go on afterwards, as after a break in the sound."""
        converter, self._converter = self._converter, None
        return converter.finish() if converter else np.empty(0, np.float32)

    def _has_channels_last(self, shape: tuple[int, ...]) -> bool:
        # A stream's last block may hold fewer samples than channels.
        if max(shape) <= _MAX_CHANNELS and self._channels in shape:
            return shape[1] == self._channels
        return shape[1] <= shape[0]


def conform(samples: ArrayLike, rate: int, target_rate: int) -> Samples:
    """A whole recording as mono float32 at `target_rate`. The shorter of two axes is taken for the channels."""
    converter = ArrayConverter(rate, target_rate)
    return np.concatenate([*converter.feed(samples), converter.finish()])
