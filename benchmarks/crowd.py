"""A catalogue of any number of hours that have nothing to do with a test.

Each reference mixes two layers, and a layer is a track, reversed and played at another speed. Speeds lie at least 12%
apart and at least 20% from the original, far beyond what the matcher follows. Layers recur, but no pair does.
"""

import shutil
import tempfile
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path
from scipy import signal
from scipy.io import wavfile

from airtally.catalogue import Catalogue
from airtally.media import read_audio
from airtally.models import default_model
from airtally.parallel import parallel_map
from airtally.settings import Settings
from benchmarks.processes import BenchmarkError

_SOURCE_RATE = 22_050
"""Twice the rate of the mixes, so that a track at half speed still fills their band."""
_RATE = 11_025
_SPEEDS = [Fraction(1.13**step).limit_denominator(100) for step in range(-6, 7) if abs(step) >= 2]
_BATCH_S = 10 * 3600
_PEAK = 30_000

Sound = NDArray[np.float32]


class _Layer(NamedTuple):
    track: int
    speed: Fraction


class _Mix(NamedTuple):
    number: int
    layers: tuple[_Layer, _Layer]
    seconds: float


def crowded_home(music: Path, hours: float) -> Path:
    """A home that holds the catalogue, without originals. It is cached for the shipped model, so change only a copy."""
    cache = user_cache_path("airtally-benchmarks", appauthor=False, ensure_exists=True)
    home = cache / f"crowd-{default_model().id}-{hours:g}h"
    if not home.exists():
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            _fill(Path(scratch), music, hours).rename(home)
    return home


def _fill(scratch: Path, music: Path, hours: float) -> Path:
    tracks = [outcome.result() for outcome in parallel_map(_reversed, sorted(music.iterdir()))]
    home, folder = scratch / "home", scratch / "mixes"
    with Catalogue(Settings(home=home)) as catalogue:
        for batch in _batches(_plan(tracks, 3600 * hours)):
            folder.mkdir()
            for outcome in parallel_map(lambda mix: _write(mix, tracks, folder), batch):
                outcome.result()
            for addition in catalogue.add(folder, kind="music", keep=False):
                if addition.error:
                    raise BenchmarkError(addition.error)
            shutil.rmtree(folder)
    return home


def _reversed(path: Path) -> Sound:
    sound = np.concatenate(list(read_audio(path, _SOURCE_RATE)))[::-1]
    return sound / sound.std()


def _plan(tracks: list[Sound], seconds: float) -> Iterator[_Mix]:
    """Pairs layers of like length, since a mix ends with the shorter. Each is used once before any is used again."""
    lengths_s = {
        _Layer(number, speed): float(len(track) / _SOURCE_RATE / speed)
        for number, track in enumerate(tracks)
        for speed in _SPEEDS
    }
    rng, used = np.random.default_rng(0), set()
    while True:
        layers = sorted(lengths_s, key=lambda layer: lengths_s[layer] * rng.uniform(0.8, 1.25))
        before = len(used)
        for index in rng.permutation(len(layers) // 2):
            first, second = sorted(layers[2 * index : 2 * index + 2])
            if first.track != second.track and (first, second) not in used:
                used.add((first, second))
                mix = _Mix(len(used), (first, second), min(lengths_s[first], lengths_s[second]))
                yield mix
                if (seconds := seconds - mix.seconds) <= 0:
                    return
        if len(used) == before:
            raise BenchmarkError("There is too little music for so many hours.")


def _batches(mixes: Iterator[_Mix]) -> Iterator[list[_Mix]]:
    """Bounds the disk space that the mixes take while they wait to be added."""
    batch, seconds = [], 0.0
    for mix in mixes:
        batch.append(mix)
        if (seconds := seconds + mix.seconds) >= _BATCH_S:
            yield batch
            batch, seconds = [], 0.0
    if batch:
        yield batch


def _write(mix: _Mix, tracks: list[Sound], folder: Path) -> None:
    sound = np.zeros(int(mix.seconds * _RATE), np.float32)
    for track, speed in mix.layers:
        step = speed * _SOURCE_RATE / _RATE
        sound += signal.resample_poly(tracks[track], step.denominator, step.numerator)[: len(sound)]
    wavfile.write(folder / f"crowd-{mix.number:05}.wav", _RATE, (sound * _PEAK / np.abs(sound).max()).astype(np.int16))
