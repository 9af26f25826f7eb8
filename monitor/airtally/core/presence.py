"""Decides, record by record along a trail, whether its reference was on the air.

The similarities are fitted with a few steady levels. A track is on the air at any level above chance, so it
counts when it is buried under a voice. An ad is on the air only near the trail's own best level, and only if its
foreground agrees: where just the music bed goes on, something else is airing. Pictures are judged as ads are,
with their motion as the foreground: the same scene at another moment is something else too.
"""

import numpy as np
from numpy.typing import NDArray

from airtally.core.fingerprint import AUDIBLE, CODE_WORDS, FOREGROUND_SHIFT, LIVELY
from airtally.core.trail import FOREGROUND, SIMILARITY, SOUNDING
from airtally_models.jit import kernel, popcount

LEVELS = np.array([0.0, 0.13, 0.21, 0.31, 0.43, 0.57, 0.72, 0.88])
_FAINTEST = 2.8
"""In units of the model's `chance`: the lowest level that can be told from nothing."""
CHANGE_PRICE = 5.0
"""The log-likelihood that a change of level must earn."""
_HOLE_PRICE = 25.0
"""And that a hole in an ad must earn: stations are not blamed for a soft passage that noise drowned."""
_AD_SHARE_OF_LEVEL = 0.45
_FAINTEST_PICTURE, _AGREEING_MOTION = 0.25, 0.2
_BLURRED_S, _BLURRED_LEVEL = 2.0, 0.08
"""Fast motion or a flash, caught between frames, matches faintly for a moment. Other pictures do not match at all."""
TRACK, AD, PICTURE = range(3)
_CLEAR_FOREGROUND, _FAINT_FOREGROUND, _FOREGROUND_LEAD = 0.55, 0.2, 1.1


@kernel
def fit_levels(values: NDArray[np.float64], weights: NDArray[np.float64], faintest: float) -> NDArray[np.int8]:
    """Each value's index into LEVELS in the likeliest step function. `weights` are inverse variances."""
    costs, came_from, best = np.zeros(len(LEVELS)), np.empty((len(values), len(LEVELS)), np.int8), 0
    for at in range(len(values)):
        changed, source = costs[best] + CHANGE_PRICE, best
        for state in range(len(LEVELS)):
            came_from[at, state] = state if costs[state] <= changed else source
            costs[state] = min(costs[state], changed) + 0.5 * weights[at] * (values[at] - LEVELS[state]) ** 2
            if 0 < LEVELS[state] < min(faintest, LEVELS[-2]):
                costs[state] = np.inf
            best = state if state == 0 or costs[state] < costs[best] else best
    fitted = np.empty(len(values), np.int8)
    for at in range(len(values) - 1, -1, -1):
        fitted[at], best = best, int(came_from[at, best])
    return fitted


@kernel
def find_runs(
    path: NDArray[np.float32],
    records: NDArray[np.uint32],
    judged_as: int,
    bounded: tuple[bool, bool],
    chance: float,
    record_s: float,
) -> tuple[NDArray[np.int64], float]:
    """The (first, stop) rows of each run in which the reference aired, and the trail's `beside_s` (see `Piece`).

    `bounded` says whether the path begins, and ends, where the reference does.
    """
    count, is_ad, is_picture = len(path), judged_as == AD, judged_as == PICTURE
    values, weights, prominence = np.empty(count), np.zeros(count), np.zeros(count)
    for at in range(count):
        prominence[at] = popcount(records[at, CODE_WORDS] >> FOREGROUND_SHIFT) / 2
        if not (is_ad or (is_picture and records[at, CODE_WORDS] & LIVELY)):
            prominence[at] = 0.0
        blend = prominence[at] if is_ad else 0.0
        values[at] = (path[at, SIMILARITY] + blend * path[at, FOREGROUND]) / (1 + blend)
        if records[at, CODE_WORDS] & AUDIBLE:
            weights[at] = record_s / chance**2 * (min(1.0, (0.3 + prominence[at]) / 2.5) if is_ad else 0.8)
    fitted = fit_levels(values, weights, _FAINTEST * chance)
    own = _own_level(fitted, weights, int(1 / record_s)) if judged_as != TRACK else 0.0
    present, matching = np.empty(count, np.bool_), 0
    for at in range(count):
        present[at] = LEVELS[fitted[at]] > max(_AD_SHARE_OF_LEVEL * own, _FAINTEST_PICTURE * is_picture)
        matching += is_ad and fitted[at] > 0 and weights[at] > 0
    if judged_as != TRACK:
        _close_doubtful_holes(present, values, weights, bounded, int(_BLURRED_S / record_s) * is_picture)
    runs, made, kept, first = np.empty((count // 2 + 1, 2), np.int64), 0, 0, 0
    while first < count:
        stop, last, heard, overall, foreground, prominent = first, first, 0, 0.0, 0.0, 0.0
        while stop < count and (present[stop] and path[stop, SOUNDING] if weights[stop] else stop > first):
            if weights[stop]:
                last, heard, overall = stop, heard + 1, overall + path[stop, SIMILARITY]
                foreground, prominent = (
                    foreground + path[stop, FOREGROUND] * prominence[stop],
                    prominent + prominence[stop],
                )
            stop += 1
        # Noise and reverberation spare an ad's foreground more than the rest. The bed alone does the opposite.
        needed = min(_CLEAR_FOREGROUND, max(_FAINT_FOREGROUND, _FOREGROUND_LEAD * overall / max(heard, 1)))
        if heard and foreground >= (_AGREEING_MOTION if is_picture else needed) * prominent:
            runs[made, 0], runs[made, 1] = first, last + 1
            made, kept = made + 1, kept + heard
        first = stop + 1
    return runs[:made], max(0, matching - kept) / max(1, kept)


@kernel
def _own_level(fitted: NDArray[np.int8], weights: NDArray[np.float64], second: int) -> float:
    """The highest level that a trail holds for a second, or for half of what matched if that is less."""
    counts, matching = np.zeros(len(LEVELS), np.int64), 0
    for at in range(len(fitted)):
        if weights[at] and fitted[at]:
            counts[fitted[at]] += 1
            matching += 1
    held, state = 0, len(LEVELS) - 1
    while state and 2 * (held + counts[state]) < min(2 * second, matching):
        held, state = held + counts[state], state - 1
    return float(LEVELS[state])


@kernel
def _close_doubtful_holes(
    present: NDArray[np.bool_],
    values: NDArray[np.float64],
    weights: NDArray[np.float64],
    bounded: tuple[bool, bool],
    blurred: int,
) -> None:
    total = weight = 0.0
    for at in range(len(present)):
        total, weight = total + present[at] * weights[at] * values[at], weight + present[at] * weights[at]
    first = 0
    while weight and first < len(present):
        stop, shortfall, doubt = first, 0.0, 1e-9
        while stop < len(present) and not present[stop]:
            shortfall, doubt = shortfall + weights[stop] * (total / weight - values[stop]), doubt + weights[stop]
            stop += 1
        enclosed = (first > 0 or bounded[0]) and (stop < len(present) or bounded[1])
        faint = first > 0 and stop < len(present) and stop - first <= blurred
        for at in range(first, stop - 3 if faint else first):
            faint &= values[at] + values[at + 1] + values[at + 2] + values[at + 3] > 4 * _BLURRED_LEVEL
        if faint or (enclosed and shortfall**2 / (2 * doubt) < _HOLE_PRICE):
            for at in range(first, stop):
                present[at] = True
        first = stop + 1
