"""The video front end: the mean luminance of a grid of blocks (Yu 2015, section 3.6.1)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from airtally.core.pictures import FPS, HEIGHT, WIDTH, Frames
from airtally_models.jit import helper, kernel

PER_LEVEL = 8
"""Features count in this fraction of a grey level."""
_USUAL_CONTRAST, _LEAST_CONTRAST = 50, 8
FULL_FRAME = (0.0, 0.0, float(WIDTH), float(HEIGHT), 0.0)
"""A *placing* says where the picture lies in a frame: its left, top, right and bottom, and its tilt in radians."""


@dataclass(frozen=True)
class VideoFeatures:
    """The grid covers the picture from `left` to `right` and from `top` to `bottom`, as shares of it."""

    kind: Literal["luminance"]
    rows: int
    columns: int
    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0
    levelled: bool = False

    hop_s = window_s = 1 / FPS

    def __post_init__(self) -> None:
        whole = isinstance(self.rows, int) and isinstance(self.columns, int)
        within = 0 <= self.left < self.right <= 1 and 0 <= self.top < self.bottom <= 1
        if not (self.kind == "luminance" and whole and within and 1 < self.rows <= 36 and 1 < self.columns <= 64):
            raise ValueError("the feature settings are out of range")

    @property
    def shape(self) -> tuple[int, ...]:
        return self.rows, self.columns

    def extract(self, frames: Frames, placings: NDArray[np.float64] | None = None) -> NDArray[np.int16]:
        """(views, frames, rows, columns), for `placings` (views, frames, 5); by default one view, the full frame."""
        if frames.shape[1:] != (HEIGHT, WIDTH):
            raise ValueError(f"frames must be {WIDTH} by {HEIGHT}")
        placings = np.tile(FULL_FRAME, (1, len(frames), 1)) if placings is None else placings
        means = np.empty((len(placings), len(frames), self.rows, self.columns), np.int16)
        window = self.left, self.top, self.right, self.bottom
        _block_means(np.array(frames, np.uint8), placings, window, np.zeros((HEIGHT + 1, WIDTH + 1), np.int32), means)
        return means

    def level(self, means: NDArray[np.int16]) -> NDArray[np.int16]:
        """What the filters see. If `levelled`, a dim or flat picture is brought nearer to the usual contrast."""
        if not self.levelled:
            return means
        centred = means - means.mean(axis=(-2, -1), keepdims=True, dtype=np.float32)
        gain = _USUAL_CONTRAST / (contrast(means) + _LEAST_CONTRAST)
        return np.asarray(np.rint(centred * gain[..., None, None]), np.int16)


@helper
def _summed(integral: NDArray[np.int32], x: float, y: float) -> float:
    column, row = min(int(x), WIDTH - 1), min(int(y), HEIGHT - 1)
    across, down = x - column, y - row
    upper = integral[row, column] * (1 - across) + integral[row, column + 1] * across
    lower = integral[row + 1, column] * (1 - across) + integral[row + 1, column + 1] * across
    return float(upper * (1 - down) + lower * down)


@kernel
def _block_means(
    frames: Frames,
    placings: NDArray[np.float64],
    window: tuple[float, float, float, float],
    integral: NDArray[np.int32],
    means: NDArray[np.int16],
) -> None:
    """A tilted block is taken as an upright one about the same centre, and one beyond the frame as its nearest edge."""
    views, _, rows, columns = means.shape
    for at in range(len(frames)):
        for y in range(HEIGHT):
            total = 0
            for x in range(WIDTH):
                total += frames[at, y, x]
                integral[y + 1, x + 1] = integral[y, x + 1] + total
        for view in range(views):
            placing = placings[view, at]
            width, height = placing[2] - placing[0], placing[3] - placing[1]
            wide, high = width * (window[2] - window[0]) / columns, height * (window[3] - window[1]) / rows
            cosine, sine = np.cos(placing[4]), np.sin(placing[4])
            for row in range(rows):
                for column in range(columns):
                    dx = width * (window[0] - 0.5) + (column + 0.5) * wide
                    dy = height * (window[1] - 0.5) + (row + 0.5) * high
                    cx = placing[0] + width / 2 + cosine * dx - sine * dy
                    cy = placing[1] + height / 2 + sine * dx + cosine * dy
                    left, right = min(max(cx - wide / 2, 0.0), WIDTH - 1.0), min(max(cx + wide / 2, 1.0), WIDTH + 0.0)
                    top, bottom = min(max(cy - high / 2, 0.0), HEIGHT - 1.0), min(max(cy + high / 2, 1.0), HEIGHT + 0.0)
                    inside = _summed(integral, right, bottom) - _summed(integral, left, bottom)
                    inside -= _summed(integral, right, top) - _summed(integral, left, top)
                    means[view, at, row, column] = PER_LEVEL * inside / ((right - left) * (bottom - top)) + 0.5


def contrast(features: NDArray[np.int16]) -> NDArray[np.float32]:
    """Of each frame in (..., rows, columns): the spread of its blocks, in grey levels."""
    return np.asarray(features.std(axis=(-2, -1), dtype=np.float32) / PER_LEVEL, np.float32)


def motion(features: NDArray[np.int16], slice_frames: int) -> NDArray[np.float32]:
    """Of each slice in (..., frames, rows, columns): the most that any block changes, in grey levels."""
    count = features.shape[-3] - slice_frames + 1
    highest, lowest = features[..., :count, :, :].copy(), features[..., :count, :, :].copy()
    for lag in range(1, slice_frames):
        np.maximum(highest, features[..., lag : lag + count, :, :], out=highest)
        np.minimum(lowest, features[..., lag : lag + count, :, :], out=lowest)
    return np.asarray((highest - lowest).max(axis=(-2, -1)) / PER_LEVEL, np.float32)
