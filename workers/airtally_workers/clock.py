"""The two clocks of a live channel, passed in so that tests can set them."""

import time
from collections.abc import Callable
from typing import NamedTuple


class Clock(NamedTuple):
    """Audio is timed on `monotonic`. `wall` is read only as an event is made, so a step in it disturbs no airing."""

    monotonic: Callable[[], float] = time.monotonic
    wall: Callable[[], float] = time.time
