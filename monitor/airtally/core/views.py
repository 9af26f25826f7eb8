"""Views: the same air, seen as if it had been played at other speeds, with the pitch following."""

import numpy as np
from numpy.typing import NDArray

from airtally.core.model import Model
from airtally.core.slicer import Slices
from airtally_models.jit import kernel

SPEEDS = (1.0, 1.02, 0.98, 1.04, 0.96)
_FRACTION_BITS = 4


class SpeedViews:
    """Moving the bands' edges in the integral image undoes a change of pitch, with no further spectrum taken."""

    count = len(SPEEDS)

    def __init__(self, model: Model) -> None:
        self._encoder, features = model.encoder, model.sound
        places = np.stack([features.band_at(features.edges_hz * speed) for speed in SPEEDS[1:]])
        self._below = np.clip(np.floor(places), 0, features.bands - 1).astype(np.int64)
        self._shares = np.rint((places - self._below) * (1 << _FRACTION_BITS)).astype(np.int32)

    def soft_bits(self, slices: Slices) -> list[NDArray[np.int8]]:
        """(bits, slices) for each view, the plain one first."""
        moved = (_move_edges(slices.integral, *edges) for edges in zip(self._below, self._shares, strict=True))
        plain = self._encoder.soft_bits(slices.integral)
        return [plain, *(self._encoder.soft_bits(integral, _FRACTION_BITS) for integral in moved)]


@kernel
def _move_edges(integral: NDArray[np.int32], below: NDArray[np.int64], shares: NDArray[np.int32]) -> NDArray[np.int32]:
    moved = np.empty_like(integral)
    for edge in range(len(moved)):
        out, lower, upper = moved[edge], integral[below[edge]], integral[below[edge] + 1]
        share, rest = shares[edge], np.int32((1 << _FRACTION_BITS) - shares[edge])
        for at in range(len(out)):
            out[at] = rest * lower[at] + share * upper[at]
    return moved
