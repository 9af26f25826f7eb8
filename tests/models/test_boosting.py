import numpy as np
import pytest
from scipy.signal import lfilter

from airtally_models.boosting.adaboost import select
from airtally_models.boosting.candidates import try_filters
from airtally_models.boosting.regularisers import REGULARISERS, average_correlation, mutual_information

SLOW, FAST, USELESS = range(3)
ONE_BAND_EACH = np.array([[(0, 1, 1), (band, 1, 1)] for band in range(3)], np.int32)


def markov(rng, rho, runs=2000, length=8):
    """A stationary Gauss-Markov process of spread 1000."""
    return 1000 * lfilter([np.sqrt(1 - rho**2)], [1, -rho], rng.standard_normal((runs, 200)))[:, -length:]


def candidates(regulariser=None):
    """The slow band survives distortion best, the fast one nearly as well, and the last not at all."""
    rng = np.random.default_rng(0)
    runs = np.stack([markov(rng, rho) for rho in (0.97, 0, 0)], axis=2).astype(np.int16)
    distorted = (runs[:, :1] * [1, 1, 0] + rng.normal(0, [50, 400, 1000], (len(runs), 1, 3))).astype(np.int16)
    return try_filters(ONE_BAND_EACH, runs[:, :1], distorted, regulariser=regulariser, runs=runs)


def bands(encoder):
    return encoder.filters[:, 1, 0].tolist()


def test_boosting_picks_the_informative_filters():
    tried = candidates()
    assert (bands(tried.boost(1)), bands(tried.boost(2))) == ([SLOW], [SLOW, FAST])


@pytest.mark.parametrize("method", REGULARISERS)
def test_a_slow_filter_is_demoted_as_gamma_grows(method):
    tried = candidates(REGULARISERS[method])
    assert [bands(tried.boost(1, gamma)) for gamma in (0, 0.005, 0.3)] == [[SLOW], [SLOW], [FAST]]


@pytest.mark.parametrize("gamma", [0, 0.1])
def test_selection_follows_the_thesis_with_alpha_from_the_plain_error(gamma):
    rng = np.random.default_rng(1)
    z, dependence = np.repeat([1, -1], 250), rng.random(40)
    h = np.where(rng.random((40, 500)) < rng.uniform(0.2, 0.4, (40, 1)), -z, z)
    weights, chosen = np.full(500, 1 / 500), []
    for _ in range(15):
        errors = (h != z) @ weights
        best = min(set(range(40)) - set(chosen), key=(errors + gamma * dependence).__getitem__)
        weights *= np.exp(-0.5 * np.log((1 - errors[best]) / errors[best]) * z * h[best])
        weights /= weights.sum()
        chosen.append(best)
    assert select(h != z, gamma * dependence, 15) == chosen


def test_a_perfect_filter_is_chosen_only_once():
    assert select(np.array([[1, 0, 0], [0, 0, 0]], np.bool_), np.zeros(2), 2) == [1, 0]


@pytest.mark.parametrize("rho", [0, 0.6, -0.9])
def test_the_regularisers_are_equations_3_18_and_3_21(rho):
    responses = markov(np.random.default_rng(2), rho).astype(np.int32) + 5000
    between_slices = np.abs(np.corrcoef(responses.T))[~np.eye(8, dtype=bool)]
    assert mutual_information(responses[None]) == pytest.approx([-0.5 * np.log(1 - rho**2)], abs=0.03)
    assert average_correlation(responses[None]) == pytest.approx([between_slices.mean()], abs=1e-4)
