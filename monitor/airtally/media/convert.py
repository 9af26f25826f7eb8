"""The one path from any rate and layout to the model's, shared by files, streams and arrays."""

from collections.abc import Sequence

import av
import numpy as np

from airtally.errors import MediaError
from airtally.media.downmix import Downmixer
from airtally.media.resample import Resampler
from airtally.media.samples import Samples
from airtally.media.shrink import shrink

MIN_RATE, MAX_RATE = 1_000, 768_000


def check_rate(rate: float) -> int:
    if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
        raise MediaError(f"The sample rate must be a whole number from {MIN_RATE} to {MAX_RATE} Hz, not {rate}.")
    return int(rate)


class Converter:
    def __init__(self, rate: int, channels: Sequence[str], target_rate: int) -> None:
        self._resampler = Resampler(check_rate(rate), check_rate(target_rate))
        self._downmixer = Downmixer(rate, channels)

    def feed(self, planes: Sequence[Samples]) -> Samples:
        """Takes one array of samples for each channel. The result may share memory with them."""
        return self._resampler.feed(self._downmixer.feed(planes))

    def finish(self) -> Samples:
        return np.concatenate([self._resampler.feed(self._downmixer.finish()), self._resampler.finish()])


def load_kernels() -> None:
    """Call before forking, so that the workers share the compiled code instead of each loading it."""
    shrink(av.VideoFrame(16, 16, "yuv420p"))
    converter = Converter(2 * MIN_RATE, ("FL", "FR"), MIN_RATE)
    converter.feed([np.zeros(1, np.float32)] * 2)
