"""A bank of filters, tried once on the training pairs so that boosting can run for many values of gamma."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airtally_models.boosting.adaboost import select
from airtally_models.boosting.regularisers import Regulariser
from airtally_models.encoders import HaarEncoder
from airtally_models.haar import SliceSet
from airtally_models.quantiser import levels, quantile_thresholds

_FILTERS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class Candidates:
    """`wrong` is (filters, pairs), the matching pairs first; `dependence` is the regulariser's R(h)."""

    bank: HaarEncoder
    wrong: NDArray[np.bool_]
    dependence: NDArray[np.float64]

    def boost(self, count: int, gamma: float = 0.0) -> HaarEncoder:
        """The `count` filters that boosting picks, ordered by place so that neighbouring bits see the same region."""
        chosen = np.array(select(self.wrong, gamma * self.dependence, count))
        start, size, cells = np.moveaxis(self.bank.filters[chosen, 1:], 2, 0)
        chosen = chosen[np.lexsort((2 * start + size * cells).T[::-1])]
        bank = self.bank
        return HaarEncoder(bank.shape, bank.filters[chosen], bank.thresholds[chosen], bank.spreads[chosen])


def try_filters(
    filters: NDArray[np.int32],
    clean: NDArray[np.int16],
    distorted: NDArray[np.int16],
    *,
    bits_per_filter: int = 1,
    regulariser: Regulariser | None = None,
    runs: NDArray[np.int16] | None = None,
    seed: int = 0,
    spread: Callable[..., Any] = np.mean,
    advance: Callable[[float], None] = lambda share: None,
) -> Candidates:
    """`clean` and `distorted` are matching slices, (pairs, frames, ...); shuffled, they are the non-matching ones.

    A regulariser needs `runs`: stretches of features, (runs, more frames, ...), that span many slices.
    """
    if clean.shape != distorted.shape or len(clean) < 2:
        raise ValueError("clean and distorted slices must pair up row by row, and there must be at least two pairs")
    if regulariser and (runs is None or runs.shape[1] <= clean.shape[1]):
        raise ValueError("a regulariser needs runs of features that are longer than a slice")
    order = np.random.default_rng(seed).permutation(len(clean))
    strangers = np.empty_like(order)
    strangers[order] = np.roll(order, 1)
    originals, copies = SliceSet(clean), SliceSet(distorted)
    sequences = None if runs is None else (SliceSet(runs), runs.shape[1] - clean.shape[1] + 1)
    thresholds = np.empty((len(filters), (1 << bits_per_filter) - 1), np.int32)
    spreads, dependence = np.empty(len(filters), np.float32), np.zeros(len(filters))
    wrong = np.empty((len(filters), 2 * len(clean)), np.bool_)
    for first in range(0, len(filters), _FILTERS_AT_ONCE):
        part = slice(first, first + _FILTERS_AT_ONCE)
        responses = originals.respond(filters[part])
        cuts = thresholds[part] = quantile_thresholds(responses, bits_per_filter)
        spreads[part] = np.maximum(1, spread(np.abs(responses - cuts[:, [cuts.shape[1] // 2]]), axis=1))
        x, y = levels(responses, cuts), levels(copies.respond(filters[part]), cuts)
        wrong[part] = np.concatenate([x != y, x == y[:, strangers]], axis=1)
        if regulariser and sequences:
            stretches, length = sequences
            along = np.stack([stretches.respond(filters[part], offset) for offset in range(length)], axis=2)
            dependence[part] = regulariser(along)
        advance(len(cuts) / len(filters))
    return Candidates(HaarEncoder(clean.shape[1:], filters, thresholds, spreads), wrong, dependence)
