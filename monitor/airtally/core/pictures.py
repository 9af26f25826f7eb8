"""Pictures, as the core takes them: small grey frames, ten a second."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

FPS = 10
HEIGHT, WIDTH = 72, 128

Frames = NDArray[np.uint8]
"""(n, HEIGHT, WIDTH): the whole picture's luminance whatever its shape, from 0 for black to 255 for white."""


@dataclass(frozen=True, eq=False)
class Pictures:
    """The frames that go with a block of sound. The first lies `start_s` into it, and the rest follow evenly."""

    start_s: float
    frames: Frames
