"""What each made-up station plays, and the clock that all of them keep. Seconds count from the start of the air."""

import functools
import threading
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import resample_poly

import sounds
from streams import tape

RATE = 22050
LENGTH_S = 64
FAULT_S, RETURN_S = 21, 33
"""When a lasting fault begins and ends."""
CHANGE_S = 27
"""When a sudden one happens."""


class Clock:
    def __init__(self):
        self.began_at = None
        self.stopping = threading.Event()
        self._begun = threading.Event()

    def begin(self):
        self.began_at = time.time()
        self._begun.set()

    def stop(self):
        self.stopping.set()
        self._begun.set()

    def now(self):
        return time.time() - self.began_at if self.began_at else -1.0

    def reach(self, seconds):
        """Waits, and returns False if the air was stopped first."""
        self._begun.wait()
        return not self.stopping.wait(max(0, seconds - self.now()))


@dataclass(frozen=True)
class Spot:
    reference: str
    start_s: float
    seconds: float

    @functools.cached_property
    def samples(self):
        return sounds.spot(zlib.crc32(self.reference.encode()), self.seconds, RATE)


class Programme:
    """Talk, with a spot of its own before the fault, another during it, and a third after it."""

    def __init__(self, name, folder: Path, during=(24, 6), after=(46, 6)):
        places = {"before": (12, 6), "during": during, "after": after}
        self.spots = {when: Spot(f"{name}-{when}", *place) for when, place in places.items()}
        self._stem = folder / name
        self.samples = _talk().copy()
        for spot in self.spots.values():
            self.samples[round(spot.start_s * RATE) :][: len(spot.samples)] = spot.samples

    def tape(self, suffix, start_s=0, end_s=LENGTH_S, **form):
        samples = self.samples[round(start_s * RATE) : round(end_s * RATE)]
        return encoded(self._stem.with_suffix(suffix), samples, start_s, **form)


def encoded(path, samples, start_s=0, *, rate=RATE, channels=1, codec=None, **options):
    """A `tape`. `options` go to the muxer."""
    usual = {
        ".mp3": {"write_xing": 0, "id3v2_version": 0},
        ".ogg": {"page_duration": 200_000},
        ".ts": {"output_ts_offset": start_s + 10, "pes_payload_size": 0},
    }
    options = {key: str(value) for key, value in (usual.get(path.suffix, {}) | options).items()}
    planes = np.tile(resample_poly(samples, rate, RATE)[:, None], channels)
    return tape(sounds.write(path, planes, rate, codec=codec, options=options), start_s)


@functools.cache
def _talk():
    return sounds.speech(1, LENGTH_S, RATE)
