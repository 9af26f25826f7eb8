"""Cuts folders of sound into a bounded, seeded sample of equal excerpts."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from airtally.errors import AirtallyError
from airtally.media import read_audio
from airtally.parallel import WorkerError, parallel_map

EXCERPT_S = 8
MOST_EXCERPTS = 2400
_QUIET_RMS = 0.001


def gather(
    files: Sequence[Path], rate: int, seed: int, advance: Callable[[], None], skipped: Callable[[str], None]
) -> NDArray[np.float32]:
    """(excerpts, samples), file after file in a random order. Beyond MOST_EXCERPTS, a uniform sample is kept.

    Files shorter than an excerpt are joined end to end.
    """
    length, rng = EXCERPT_S * rate, np.random.default_rng(seed)
    order = [(int(index), files[index]) for index in rng.permutation(len(files))]
    kept: list[tuple[float, tuple[int, int], NDArray[np.float32]]] = []
    scraps = np.empty(0, np.float32)
    for place, outcome in enumerate(parallel_map(lambda item: _cut(item[1], rate, (seed, item[0])), order)):
        advance()
        if isinstance(outcome.error, AirtallyError):
            crashed = isinstance(outcome.error, WorkerError)
            skipped(f"{outcome.item[1]}: {outcome.error}" if crashed else str(outcome.error))
            continue
        excerpts, short = outcome.result()
        kept += [(luck, (place, number), sound) for luck, number, sound in excerpts]
        scraps = np.concatenate([scraps, short])
        if len(scraps) >= length:
            if _sounds(scraps[:length]):
                kept.append((rng.random(), (place, 0), scraps[:length]))
            scraps = scraps[length:]
        if len(kept) > MOST_EXCERPTS:
            kept = sorted(kept, key=lambda excerpt: excerpt[0])[:MOST_EXCERPTS]
    kept.sort(key=lambda excerpt: excerpt[1])
    return np.array([sound for *_, sound in kept], np.float32).reshape(-1, length)


def _sounds(excerpt: NDArray[np.float32]) -> bool:
    per_second = np.sqrt(np.square(excerpt).reshape(EXCERPT_S, -1).mean(axis=1))
    return bool(np.count_nonzero(per_second > _QUIET_RMS) >= EXCERPT_S - 1)


def _cut(
    path: Path, rate: int, seed: tuple[int, int]
) -> tuple[list[tuple[float, int, NDArray[np.float32]]], NDArray[np.float32]]:
    """A file's excerpts, each with a random draw and its number; or the whole file, if it is shorter than one."""
    length, rng = EXCERPT_S * rate, np.random.default_rng(seed)
    excerpts, rest, count = [], np.empty(0, np.float32), 0
    for block in read_audio(path, rate):
        rest = np.concatenate([rest, block])
        while len(rest) >= length:
            if _sounds(rest[:length]):
                excerpts.append((rng.random(), count, rest[:length].copy()))
            rest, count = rest[length:], count + 1
        if len(excerpts) > 2 * MOST_EXCERPTS:
            excerpts = sorted(excerpts, key=lambda excerpt: excerpt[0])[:MOST_EXCERPTS]
    return excerpts, rest[:0] if count else rest
