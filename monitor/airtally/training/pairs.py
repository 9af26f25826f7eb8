"""Makes matching pairs: the features of an excerpt, and of the same excerpt after a broadcast."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airtally.core.spectrogram import AudioFeatures
from airtally.parallel import parallel_map
from airtally.training.distortions import DISTORTIONS, Sound, Transmitter, level

_TURNS = ("voice", "noise", "room", "voice", "band", "processing", "codec", "noise", "voice", "room")
"""The hard distortions come up more often."""
_DETUNE = 0.005


@dataclass(frozen=True, eq=False)
class Pairs:
    """`clean` and `distorted` are (excerpts, frames, ...), frame for frame."""

    clean: NDArray[np.int16]
    distorted: NDArray[np.int16]

    @classmethod
    def made_by(
        cls, pair: Callable[[int], tuple[NDArray[np.int16], NDArray[np.int16]]], count: int, advance: Callable[[], None]
    ) -> "Pairs":
        made = [pair(0)]  # Compiles the kernels once, before the workers are forked.
        advance()
        for outcome in parallel_map(pair, range(1, count)):
            made.append(outcome.result())
            advance()
        return cls(*map(np.stack, zip(*made, strict=True)))

    def stretches(
        self, frames: int, count: int, rng: np.random.Generator
    ) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        """`count` random stretches of `frames`, from both sides."""
        excerpts = rng.integers(len(self.clean), size=count)[:, None]
        rows = rng.integers(self.clean.shape[1] - frames + 1, size=count)[:, None] + np.arange(frames)
        return self.clean[excerpts, rows], self.distorted[excerpts, rows]


def make_pairs(
    features: AudioFeatures,
    programme: Sound,
    voices: Sound,
    spot_share: float,
    count: int,
    seed: int,
    advance: Callable[[], None],
) -> Pairs:
    """`voices` talk over the programme as a distortion, and turn `spot_share` of its excerpts into spots."""
    chosen = np.sort(np.random.default_rng(seed).permutation(max(count, len(programme)))[:count] % len(programme))

    def pair(number: int) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        rng, turn = np.random.default_rng((seed, number)), _TURNS[number % len(_TURNS)]
        transmitter = Transmitter(features.rate, voices, rng)
        sound = level(programme[chosen[number]])
        if turn != "voice" and rng.random() < spot_share:
            sound = level(transmitter.voice() + level(sound, -rng.uniform(8, 14)))
        speed = 1 + rng.uniform(-_DETUNE, _DETUNE)
        aired = transmitter.detune(sound, speed, int(rng.integers(features.hop_samples // 2)))
        clean, distorted = features.extract(sound)[0], features.extract(DISTORTIONS[turn](transmitter, aired))[0]
        return clean, distorted[np.minimum(np.rint(np.arange(len(clean)) / speed).astype(int), len(clean) - 1)]

    return Pairs.made_by(pair, count, advance)
