"""Tells a black or frozen picture from a programme."""

import numpy as np
from numpy.typing import NDArray

from airtally.core.pictures import HEIGHT, WIDTH, Frames, Pictures
from airtally_workers.events import State

BLACK_AFTER_S = 10.0
FROZEN_AFTER_S = 30.0
"""Longer than any end card or legal notice."""
_CELL = 4
"""Pictures are judged by the means of squares this wide, in which coding noise cancels out."""
_DARK, _MOST_LIT = 24, 0.06
"""A station's logo and clock may light this share of a black picture."""
_CHANGE, _MOST_CHANGED = 6, 0.005


class Screen:
    def __init__(self) -> None:
        self._still: NDArray[np.float32] | None = None
        self._black = False
        self._black_s = self._still_s = self._missing_s = 0.0

    @property
    def fault(self) -> tuple[State, str] | None:
        if self._missing_s >= FROZEN_AFTER_S:
            return "frozen", f"no picture has come for {FROZEN_AFTER_S:g} s"
        if self._black_s >= BLACK_AFTER_S:
            return "black", f"the picture has been black for {BLACK_AFTER_S:g} s"
        if self._still_s >= FROZEN_AFTER_S:
            return "frozen", f"the picture has not moved for {FROZEN_AFTER_S:g} s"
        return None

    def show(self, pictures: Pictures | None, seconds: float) -> None:
        """Without pictures, the last one stays on the screen."""
        self._still_s += seconds
        self._black_s += seconds if self._black else 0.0
        self._missing_s += seconds
        for cells in _cells(pictures.frames) if pictures else ():
            self._missing_s = 0.0
            self._black = np.count_nonzero(cells > _DARK) <= _MOST_LIT * cells.size
            if not self._black:
                self._black_s = 0.0
            # Against the first picture of the still, not the last, so that a slow pan adds up to a move.
            if self._still is None or _moved(cells - self._still):
                self._still, self._still_s = cells, 0.0


def _cells(frames: Frames) -> NDArray[np.float32]:
    squares = frames.reshape(len(frames), HEIGHT // _CELL, _CELL, WIDTH // _CELL, _CELL)
    cells: NDArray[np.float32] = squares.sum(axis=2, dtype=np.float32).sum(axis=3) / _CELL**2
    return cells


def _moved(change: NDArray[np.float32]) -> bool:
    """A key frame may shift the whole picture's level a little, which is no movement."""
    pumping = np.clip(change.mean(), -_CHANGE, _CHANGE)
    return bool(np.count_nonzero(np.abs(change - pumping) > _CHANGE) > _MOST_CHANGED * change.size)
