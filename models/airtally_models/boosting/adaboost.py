"""Symmetric pairwise boosting, plain (Yu 2015, table 2.2) and regularized (table 3.1).

A weak classifier calls a pair matching when both slices get the same level (equation 2.14).

Two departures. A filter is never chosen twice. And the step `alpha` comes from the weighted error itself,
where table 3.1 adds the penalty to it: after a few dozen rounds that sum passes 1/2, `alpha` turns negative,
and boosting would then favour copies of the filters that it already has.
"""

import numpy as np
from numpy.typing import NDArray

from airtally_models.jit import summing_kernel


@summing_kernel
def _weighted_errors(wrong: NDArray[np.uint8], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    errors = np.empty(len(wrong), np.float32)
    for index in range(len(wrong)):
        row, total = wrong[index], np.float32(0)
        for pair in range(len(weights)):
            total += weights[pair] * np.float32(row[pair])
        errors[index] = total
    return errors


def select(wrong: NDArray[np.bool_], penalties: NDArray[np.float64], rounds: int) -> list[int]:
    """The classifiers chosen, in order. `wrong` is (classifiers, pairs); `penalties` holds gamma * R(h)."""
    if rounds > len(wrong):
        raise ValueError(f"cannot choose {rounds} filters from {len(wrong)}")
    weights = np.full(wrong.shape[1], 1 / wrong.shape[1])
    penalties, chosen = penalties.copy(), []
    for _ in range(rounds):
        errors = _weighted_errors(wrong.view(np.uint8), weights.astype(np.float32))
        # Rounding keeps the choice the same on processors that add in another order.
        best = int(np.argmin(np.round(errors + penalties, 5)))
        error = np.clip(weights[wrong[best]].sum(), 1e-6, 1 - 1e-6)
        alpha = 0.5 * np.log((1 - error) / error)
        weights *= np.exp(np.where(wrong[best], alpha, -alpha))
        weights /= weights.sum()
        penalties[best] = np.inf
        chosen.append(best)
    return chosen
