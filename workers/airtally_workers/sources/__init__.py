"""Sources: each turns an address into mono samples, one connection at a time."""

from collections.abc import Callable, Generator

import numpy as np
from numpy.typing import NDArray

Source = Callable[[int], Generator[NDArray[np.float32], None, None]]
"""Connects, and yields blocks at the given rate as they arrive. When the stream fails or stalls it raises `MediaError`,
whose message holds no secret. Closing the generator closes the connection. It never retries and never reads a clock."""

BLOCK_S = 0.2
"""Half of this is added to the detection latency on average; shorter blocks cost more per channel."""
