"""Verifies hits by weighted Hamming distance over a sliding window, and keeps the best for each reference.

*Evidence* is similarity summed over time, in seconds. Its *significance* is how many standard deviations it
lies above what unrelated material gives in as long a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airtally.core.air import RecentAir, similarity
from airtally.core.fingerprint import CODE_WORDS, TELLING
from airtally.core.model import Model
from airtally.core.probe import HIT_POSITION, HIT_SLICE, HIT_VIEW
from airtally.core.segment import Segment
from airtally_models.jit import kernel

_WINDOW_S = 4.0
_SEED_SIGNIFICANCE = 5.3
_REMEMBERED = 1 << 10

# The columns of a window: where its newest record lies, in the air and in the reference, and how many it has.
_STOP, _ROW, _VIEW, _SLICE, _INDEX, _STRIDE, _COUNT, _FIRST_POSITION = range(8)


class Seed(NamedTuple):
    """In the tick that ends before slice `stop`, record `index` of a reference lined up with slice `at` of a view.

    The `evidence` was gathered over the `span` slices up to there.
    """

    stop: int
    serial: int
    significance: float
    index: int  # type: ignore[assignment]  # Hides tuple.index, which nothing needs.
    at: int
    view: int
    span: int
    evidence: float
    segment: Segment
    row: int


def significance(model: Model, evidence: float, seconds: float) -> float:
    return float(evidence / (model.chance * max(seconds, model.slice_s / 4) ** 0.5))


def verify(
    model: Model, segment: Segment, live: NDArray[np.bool_], hits: NDArray[np.int64], air: RecentAir, tick: int
) -> list[Seed]:
    """The best seed of each reference in each tick of `tick` slices, in no order."""
    windows = _windows(hits, segment.starts, segment.strides, live, tick, model.slices_in(_WINDOW_S))
    if not len(windows):
        return []
    firsts = windows[:, _FIRST_POSITION].copy()
    offsets, records = segment.stretches(firsts, firsts + windows[:, _COUNT])
    unit = model.chance / model.hop_s**0.5
    scores = _score(windows, offsets, records, air.codes, air.first, unit, model.slice_s / 4 / model.hop_s)
    passed = np.flatnonzero(scores[:, 0] >= _SEED_SIGNIFICANCE)
    if not len(passed):
        return []
    windows, scores = windows[passed], scores[passed]
    order = np.lexsort((*windows[:, [_SLICE, _VIEW, _INDEX]].T, -scores[:, 0], windows[:, _ROW], windows[:, _STOP]))
    changes = np.diff(windows[order][:, [_STOP, _ROW]], axis=0, prepend=-1).any(axis=1)
    best = order[changes]
    return [
        Seed(stop, int(segment.serials[row]), sigmas, index, at, view, int(span), total * model.hop_s, segment, row)
        for (stop, row, view, at, index, *_), (sigmas, span, total) in zip(
            windows[best].tolist(), scores[best].tolist(), strict=True
        )
    ]


@kernel
def _windows(
    hits: NDArray[np.int64],
    starts: NDArray[np.int64],
    strides: NDArray[np.uint8],
    live: NDArray[np.bool_],
    tick: int,
    window: int,
) -> NDArray[np.int64]:
    """Slides each hit along its diagonal to the end of its tick. Hits on one diagonal then share a window."""
    windows = np.empty((len(hits), 8), np.int64)
    recent, made = np.full(_REMEMBERED, -1, np.int64), 0
    for hit in range(len(hits)):
        position, at, view = hits[hit, HIT_POSITION], hits[hit, HIT_SLICE], hits[hit, HIT_VIEW]
        row, size = 0, len(strides)
        while size > 1:
            half = size >> 1
            row += half if starts[row + half] <= position else 0
            size -= half
        if not live[row]:
            continue
        stride, stop = np.int64(strides[row]), (at // tick + 1) * tick
        steps = min((stop - 1 - at) // stride, starts[row + 1] - 1 - position)
        position, at = position + steps, at + steps * stride
        name = (at * 16 + view) << 28 & 0x7FFFFFFFFFFFFFFF | position
        place = (position * 31 + at * 5 + view) & (_REMEMBERED - 1)
        if recent[place] == name:
            continue
        recent[place] = name
        index = position - starts[row]
        count = min(window // stride, index, at // stride) + 1
        for column, value in enumerate((stop, row, view, at, index, stride, count, position - count + 1)):
            windows[made, column] = value
        made += 1
    return windows[:made]


@kernel
def _score(
    windows: NDArray[np.int64],
    offsets: NDArray[np.int64],
    records: NDArray[np.uint32],
    codes: NDArray[np.uint32],
    first: int,
    unit: float,
    shortest: float,
) -> NDArray[np.float64]:
    """For the most significant stretch that ends with each window: its significance, slices and summed similarity."""
    scores = np.zeros((len(windows), 3))
    air = codes.reshape(-1, codes.shape[2])
    for window in range(len(windows)):
        stride, count = windows[window, _STRIDE], windows[window, _COUNT]
        at = windows[window, _VIEW] * codes.shape[1] + windows[window, _SLICE] - first
        total, told, best = 0.0, 0, 0.0
        for back in range(count):
            index = offsets[window] + count - 1 - back
            if not records[index, CODE_WORDS] & TELLING:
                continue
            total += stride * similarity(air, at - back * stride, records, index)
            told += stride
            if total > 0 and told >= 2 * shortest and total * total > best * told:
                best = total * total / told
                scores[window, 1], scores[window, 2] = (back + 1) * stride, total
            # A window that a second's worth of slices leaves far behind the pace that it needs will not recover.
            if told >= 6 * shortest and total < 0.3 * unit * told / np.sqrt(shortest):
                break
        scores[window, 0] = np.sqrt(best) / unit
    return scores
