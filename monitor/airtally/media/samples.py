"""The arrays that decoding hands on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]


class Gap(np.ndarray[Any, np.dtype[np.float32]]):
    """A block of silence that stands in for sound which the source lost. It keeps time, but was never heard."""


def to_float(samples: NDArray[Any]) -> Samples:
    """Float32 with full scale at 1. Unsigned integers are centred on half their range."""
    if samples.dtype.kind == "f":
        return samples.astype(np.float32, copy=False)
    scaled: Samples = np.multiply(samples, 2.0 ** (1 - 8 * samples.dtype.itemsize), dtype=np.float32)
    if samples.dtype.kind == "u":
        scaled -= 1
    return scaled
