"""Users' pictures: checked, brought to the core's size, and put back beside their sound once that is resampled."""

from collections import deque
from collections.abc import Iterator

import av
import numpy as np
from numpy.typing import ArrayLike

from airtally.core.pictures import FPS, HEIGHT, WIDTH, Frames, Pictures
from airtally.errors import MediaError
from airtally.media.samples import Samples
from airtally.media.scene import Scene


def conform_frames(pictures: ArrayLike) -> Frames:
    """From grey frames of any size. Always a copy, since callers such as capture cards reuse their buffers."""
    array = np.asarray(pictures)
    if array.dtype != np.uint8 or array.ndim != 3 or not all(array.shape[1:]):
        raise MediaError(f"Pictures are uint8 of shape (n, height, width), not {array.dtype} of shape {array.shape}.")
    frames = np.empty((len(array), HEIGHT, WIDTH), np.uint8)
    for small, grey in zip(frames, array, strict=True):
        frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(grey), "gray")
        small[:] = frame.reformat(WIDTH, HEIGHT, interpolation="AREA").to_ndarray()
    return frames


class FrameQueue:
    """Holds frames until the sound that they lie in comes out of the resampler, at `rate`."""

    def __init__(self, rate: int) -> None:
        self._rate = rate
        self._given_s = 0.0
        self._position = 0
        self._waiting: deque[tuple[float, Frames]] = deque()

    def put(self, seconds: float, pictures: Pictures | None) -> None:
        """Notes that so many seconds of sound went in, with these pictures."""
        if pictures:
            start_s = self._given_s + pictures.start_s
            self._waiting.extend((start_s + number / FPS, frame) for number, frame in enumerate(pictures.frames))
        self._given_s += seconds

    def scenes(self, block: Samples) -> Iterator[Scene]:
        """The next block that came out, cut in two wherever its pictures stop and resume."""
        while len(block):
            start_s, count = self._position / self._rate, len(block)
            first_s, frames = self._waiting[0][0] if self._waiting else start_s, list[Frames]()
            while self._waiting and (at_s := self._waiting[0][0]) < start_s + count / self._rate:
                if at_s > first_s + (len(frames) + 0.5) / FPS:
                    count = max(1, int((at_s - start_s) * self._rate))
                    break
                frames.append(self._waiting.popleft()[1])
            self._position += count
            yield Scene(block[:count], Pictures(max(0, first_s - start_s), np.stack(frames)) if frames else None)
            block = block[count:]
