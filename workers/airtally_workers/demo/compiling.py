"""Shortens a first run, by compiling the matcher on one core and the kernels of pictures on another."""

import multiprocessing
import signal
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from airtally.core.framings import Framings
from airtally.core.pictures import HEIGHT, WIDTH
from airtally.models import default_model
from airtally.parallel import usable_cores
from airtally_workers.pool.warm_up import warm_up


@contextmanager
def compiling_meanwhile() -> Iterator[None]:
    """The other process hands its work over through numba's cache. It is forked, so no thread may be running."""
    if usable_cores() == 1:
        yield
        return
    process = multiprocessing.get_context("fork").Process(target=_compile_matcher, daemon=True)
    process.start()
    try:
        yield
        Framings().follow(np.zeros((1, HEIGHT, WIDTH), np.uint8))  # Cataloguing needs every other kernel of pictures.
        process.join()
    finally:
        process.kill()
        process.join()


def _compile_matcher() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)
    warm_up(default_model("audio"))
