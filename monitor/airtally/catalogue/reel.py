"""Keeps a file's pictures while its sound is coded: in memory for a spot, on disk for anything long."""

import tempfile
from collections.abc import Iterator

import numpy as np

from airtally.core.pictures import FPS, HEIGHT, WIDTH, Frames
from airtally.errors import AirtallyError

_FRAME_BYTES = HEIGHT * WIDTH
_IN_MEMORY_BYTES = 300 * FPS * _FRAME_BYTES
_BLOCK_BYTES = 10 * FPS * _FRAME_BYTES
_LATE = 0.75
"""Of a frame. More than a half, so that pictures which lie midway between two places never waver between them."""


class Reel:
    """Frames from time 0. Those that the file lacks are black, which is no evidence, so the rest keep their times."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self.count = 0

    def add(self, start_s: float, frames: Frames) -> None:
        try:
            while start_s * FPS - self.count > _LATE:
                self._file.write(bytes(_FRAME_BYTES))
                self.count += 1
            self._file.write(frames.tobytes())
        except OSError as error:
            raise AirtallyError(f"Pictures cannot be kept in {tempfile.gettempdir()}: {error.strerror}.") from error
        self.count += len(frames)

    def play(self) -> Iterator[Frames]:
        self._file.seek(0)
        while data := self._file.read(_BLOCK_BYTES):
            yield np.frombuffer(bytearray(data), np.uint8).reshape(-1, HEIGHT, WIDTH)

    def close(self) -> None:
        self._file.close()
