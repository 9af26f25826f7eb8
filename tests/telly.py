"""Seeded television: pieces with both tracks, and files that hold them."""

from functools import cache
from typing import NamedTuple

import numpy as np

from airtally import synth
from screens import write_video

RATE, FPS, SIZE = 16000, 25, (72, 128)
SPOT_S = 8


class Piece(NamedTuple):
    sound: np.ndarray | None
    frames: np.ndarray

    def write(self, path, **options):
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_video(path, self.frames, FPS, self.sound, RATE, **options)


@cache
def sound(seed, seconds=SPOT_S):
    return synth.spot(seed, seconds, RATE)


@cache
def footage(seed, seconds=SPOT_S):
    return synth.footage(seed, seconds, FPS, SIZE)


def spot(seed, seconds=SPOT_S):
    return Piece(sound(seed, seconds), footage(seed, seconds))


def silence(seconds=SPOT_S):
    return np.zeros(round(seconds * RATE), np.float32)


def black(seconds=SPOT_S):
    return np.zeros((round(seconds * FPS), *SIZE), np.uint8)


def still(seed, seconds=SPOT_S):
    return np.repeat(footage(seed, 1)[:1], round(seconds * FPS), axis=0)


def joined(*pieces):
    return Piece(*map(np.concatenate, zip(*pieces, strict=True)))
