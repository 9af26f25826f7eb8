"""What can be trained: a front end, a bank of candidate filters, and how many to choose."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airtally.core.keys import KeyLayout
from airtally.core.spectrogram import AudioFeatures
from airtally_models.haar import filter_bank


@dataclass(frozen=True)
class Recipe:
    """`cell_sizes` and `cell_counts` go to `filter_bank`. Validation names each excerpt from `query_s` of it."""

    features: AudioFeatures
    slice_frames: int
    cell_sizes: tuple[tuple[int, ...], ...]
    cell_counts: tuple[tuple[int, ...], ...]
    filters: int
    bits_per_filter: int
    keys: KeyLayout
    query_s: float

    def bank(self) -> NDArray[np.int32]:
        return filter_bank((self.slice_frames, self.features.bands), self.cell_sizes, self.cell_counts)


RECIPES = {
    # Every filter is a difference in time, so no bit is set by an equaliser, or by a steady tone.
    "audio": Recipe(
        AudioFeatures(
            "energies", 8000, 1024, 256, bands=128, low_hz=50.0, high_hz=3600.0, knee_hz=400.0, floor_db=30.0
        ),
        slice_frames=16,
        cell_sizes=((2, 3, 4, 5, 6, 7, 8), (1, 2, 3, 4, 6, 8)),
        cell_counts=((2, 3), (1, 2, 3)),
        filters=128,
        bits_per_filter=1,
        keys=KeyLayout(code_bits=128, count=6, bits=20),
        query_s=3.0,
    ),
    # Yu 2015, section 3.6.2.
    "thesis-audio": Recipe(
        AudioFeatures("centroids", 11_025, 4096, 2048, bands=16, low_hz=300.0, high_hz=5300.0, knee_hz=700.0),
        slice_frames=10,
        cell_sizes=(tuple(range(1, 11)), tuple(range(1, 17))),
        cell_counts=((1, 2, 3), (1, 2, 3)),
        filters=16,
        bits_per_filter=2,
        keys=KeyLayout(code_bits=32, count=2, bits=14),
        query_s=6.0,
    ),
}
