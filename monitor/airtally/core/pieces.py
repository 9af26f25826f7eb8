"""Cuts a trail into the pieces in which its reference really aired.

The similarities along a trail are fitted with a few steady levels. A track is on the air at any level above
chance, so it counts when it is buried under a voice. An ad is on the air only near the trail's own best level,
and only if its foreground agrees: where just the music bed goes on, something else is airing.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from airtally.core.fingerprint import AUDIBLE, CODE_WORDS, FOREGROUND_SHIFT
from airtally.core.model import Model
from airtally.core.segment import Entry
from airtally.core.trail import AT, FOREGROUND, SIMILARITY, SOUNDING, Trail
from airtally.core.verify import significance
from airtally_models.jit import kernel, popcount

_LEVELS = np.array([0.13, 0.21, 0.31, 0.43, 0.57, 0.72, 0.88])
_FAINTEST = 3.0
"""In units of the model's `chance`: the lowest level that can be told from nothing."""
_CHANGE_PRICE = 5.0
"""The log-likelihood that a change of level must earn."""
_AD_SHARE_OF_LEVEL = 0.45
_CLEAR_FOREGROUND, _FAINT_FOREGROUND, _FOREGROUND_LEAD = 0.55, 0.2, 1.1
_LEAST_SIGNIFICANCE = 5.5
_SATURATION = 0.7
"""Above this, similarity only says how slices happened to fall, and must not choose between two versions."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive records from `first` on, with the air time of each one's centre and its similarity.

    `beside_s` is how long the piece's trail matched, but too faintly to be this ad, for each second that it was.
    `cut_in` and `cut_off` say that dead air, or none, came just before or after it.
    """

    model: Model
    entry: Entry
    first: int
    air_s: NDArray[np.float64]
    similarity: NDArray[np.float32]
    beside_s: float = 0.0
    cut_in: bool = False
    cut_off: bool = False

    @cached_property
    def record_s(self) -> float:
        return self.entry.fingerprint.stride * self.model.hop_s

    @property
    def stop(self) -> int:
        return self.first + len(self.air_s)

    @cached_property
    def start_s(self) -> float:
        return float(self.air_s[0]) - self.record_s / 2

    @cached_property
    def end_s(self) -> float:
        return float(self.air_s[-1]) + self.record_s / 2

    @cached_property
    def evidence(self) -> float:
        return float(np.minimum(self.similarity, _SATURATION).sum()) * self.record_s

    @property
    def significant(self) -> bool:
        return significance(self.model, self.evidence, self.end_s - self.start_s) >= _LEAST_SIGNIFICANCE

    def outside(self, start_s: float, end_s: float) -> list["Piece"]:
        """What is left of the piece, and still significant, once a stretch of air is taken away."""
        if end_s <= self.start_s or start_s >= self.end_s:
            return [self]
        before, after = np.searchsorted(self.air_s, (start_s, end_s)).tolist()
        parts = [
            replace(self, first=self.first + a, air_s=self.air_s[a:b], similarity=self.similarity[a:b])
            for a, b in ((0, before), (after, len(self.air_s)))
            if b > a
        ]
        return [part for part in parts if part.significant]


def pieces_of(model: Model, trail: Trail) -> list[Piece]:
    rows = slice(trail.lowest, trail.highest + 1)
    path, marks = trail.path[rows], trail.entry.fingerprint.records[rows]
    record_s = trail.stride * model.hop_s
    levels = np.concatenate([[0], _LEVELS[min(len(_LEVELS) - 2, np.searchsorted(_LEVELS, _FAINTEST * model.chance)) :]])
    runs, beside = _present(path, marks, trail.kind == "ad", levels, record_s / model.chance**2, round(1 / record_s))
    offset_s = trail.origin * model.hop_s + model.slice_s / 2
    near = 1 + round(model.slice_s / record_s)
    pieces = [
        Piece(
            model,
            trail.entry,
            trail.lowest + first,
            path[first:stop, AT].astype(np.float64) * model.hop_s + offset_s,
            path[first:stop, SIMILARITY].copy(),
            beside,
            not path[max(0, first - near) : first, SOUNDING].all(),
            not path[stop : stop + near, SOUNDING].all(),
        )
        for first, stop in runs.tolist()
    ]
    return [piece for piece in pieces if piece.significant]


@kernel
def fit_levels(
    values: NDArray[np.float64], weights: NDArray[np.float64], levels: NDArray[np.float64]
) -> NDArray[np.float64]:
    """The level of each value in the likeliest step function. `weights` are inverse variances."""
    costs, came_from = np.zeros(len(levels)), np.empty((len(values), len(levels)), np.int8)
    for at in range(len(values)):
        best = np.argmin(costs)
        changed = costs[best] + _CHANGE_PRICE
        for state in range(len(levels)):
            came_from[at, state] = state if costs[state] <= changed else best
            costs[state] = min(costs[state], changed) + 0.5 * weights[at] * (values[at] - levels[state]) ** 2
    fitted, state = np.empty(len(values)), int(np.argmin(costs))
    for at in range(len(values) - 1, -1, -1):
        fitted[at], state = levels[state], int(came_from[at, state])
    return fitted


@kernel
def _present(
    path: NDArray[np.float32],
    records: NDArray[np.uint32],
    is_ad: bool,
    levels: NDArray[np.float64],
    precision: float,
    per_second: int,
) -> tuple[NDArray[np.int64], float]:
    """The (first, stop) rows of each run in which the reference aired, and the trail's `beside_s`."""
    count = len(path)
    values, weights, prominence = np.empty(count), np.zeros(count), np.zeros(count)
    for at in range(count):
        prominence[at] = popcount(records[at, CODE_WORDS] >> FOREGROUND_SHIFT) / 2 if is_ad else 0.0
        values[at] = (path[at, SIMILARITY] + prominence[at] * path[at, FOREGROUND]) / (1 + prominence[at])
        if records[at, CODE_WORDS] & AUDIBLE:
            weights[at] = precision * (min(1.0, (0.3 + prominence[at]) / 2.5) if is_ad else 0.8)
    fitted = fit_levels(values, weights, levels)
    threshold = 1e-3
    if is_ad:
        # The trail's own level is the highest that it holds for a second, or for half of a shorter trail.
        heard = np.sort(fitted[weights > 0])
        own = heard[max(len(heard) - per_second, len(heard) // 2)] if len(heard) else 0.0
        threshold = max(threshold, _AD_SHARE_OF_LEVEL * own)
    present = fitted >= threshold
    for at in range(count):
        if weights[at] and not path[at, SOUNDING]:
            present[at] = False
    runs, made, kept, first = np.empty((count // 2 + 1, 2), np.int64), 0, 0, 0
    while first < count:
        stop = first
        while stop < count and present[stop]:
            stop += 1
        following = stop + 1
        while first < stop and not weights[first]:
            first += 1
        while first < stop and not weights[stop - 1]:
            stop -= 1
        if first < stop and (
            not is_ad or _foreground_agrees(path[first:stop], prominence[first:stop], weights[first:stop])
        ):
            runs[made, 0], runs[made, 1] = first, stop
            made, kept = made + 1, kept + np.count_nonzero(weights[first:stop])
        first = following
    return runs[:made], max(0, np.count_nonzero(fitted * weights) - kept) / max(1, kept)


@kernel
def _foreground_agrees(
    path: NDArray[np.float32], prominence: NDArray[np.float64], weights: NDArray[np.float64]
) -> bool:
    """Noise and reverberation spare an ad's foreground more than the rest. The bed alone does the opposite."""
    overall = path[:, SIMILARITY][weights > 0].mean()
    foreground = (path[:, FOREGROUND] * prominence).sum() / prominence.sum() if prominence.sum() else overall
    return bool(foreground >= min(_CLEAR_FOREGROUND, max(_FAINT_FOREGROUND, _FOREGROUND_LEAD * overall)))
