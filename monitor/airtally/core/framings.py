"""Views of the air's pictures: each undoes one thing that a station may have done to the framing."""

import numpy as np
from numpy.typing import NDArray

from airtally.core.borders import Borders
from airtally.core.luminance import FULL_FRAME
from airtally.core.pictures import HEIGHT, WIDTH, Frames


def placing(across: float = 1.0, down: float = 1.0, tilt_degrees: float = 0.0) -> NDArray[np.float64]:
    """Of a picture that was enlarged about the frame's centre, and tilted."""
    x, y = WIDTH * (across - 1) / 2, HEIGHT * (down - 1) / 2
    return np.array([-x, -y, WIDTH + x, HEIGHT + y, np.radians(tilt_degrees)])


_FIXED = np.array(
    [
        FULL_FRAME,
        placing(1.07, 1.07),
        placing(1.15, 1.15),
        placing(4 / 3),
        placing(tilt_degrees=8),
        placing(tilt_degrees=-8),
    ]
)
"""As sent; two depths of crop; wide pictures with their sides cut off; and a tilt either way."""
VIEWS = len(_FIXED) + 3


class Framings:
    def __init__(self) -> None:
        self._borders = Borders()

    def follow(self, frames: Frames) -> NDArray[np.float64]:
        """Placings, (VIEWS, frames, 5), for the frames that follow the last."""
        placings = np.zeros((VIEWS, len(frames), 5))
        placings[: len(_FIXED)] = _FIXED[:, None]
        placings[len(_FIXED) :, :, :4] = self._borders.follow(frames)
        return placings
