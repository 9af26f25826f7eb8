"""How strongly a filter's responses to overlapping slices depend on each other (Yu 2015, section 3.5).

Both take responses of shape (filters, runs, slices): many runs of consecutive slices.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Regulariser = Callable[[NDArray[np.int32]], NDArray[np.float64]]


def _standardised(responses: NDArray[np.int32]) -> NDArray[np.float32]:
    centred = responses.astype(np.float32)
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
    return centred


def mutual_information(responses: NDArray[np.int32]) -> NDArray[np.float64]:
    """MIR, equation 3.18: the information that consecutive responses share, were they Gauss-Markov."""
    unit = _standardised(responses)
    rho = np.einsum("frs,frs->f", unit[:, :, 1:], unit[:, :, :-1]).astype(np.float64) / (unit.shape[2] - 1)
    return np.asarray(-0.5 * np.log(np.maximum(1 - rho**2, 1e-9)))


def average_correlation(responses: NDArray[np.int32]) -> NDArray[np.float64]:
    """ACCR, equation 3.21: the mean size of the correlation between the responses to any two slices of a run."""
    unit = _standardised(responses)
    rho, length = np.abs(unit.transpose(0, 2, 1) @ unit), unit.shape[2]
    off_diagonal = rho.sum(axis=(1, 2), dtype=np.float64) - np.trace(rho, axis1=1, axis2=2)
    return np.asarray(off_diagonal / (length**2 - length))


REGULARISERS: dict[str, Regulariser] = {"mir": mutual_information, "accr": average_correlation}
