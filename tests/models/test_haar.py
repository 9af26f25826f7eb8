from functools import reduce

import numpy as np
import pytest

from airtally_models import haar
from airtally_models.encoders import HaarEncoder

CELL_WEIGHTS = {1: [1], 2: [1, -1], 3: [1, -2, 1]}


def plain_response(one_slice, geometry):
    region = one_slice[tuple(slice(start, start + size * cells) for start, size, cells in geometry)]
    mask = reduce(np.multiply.outer, [np.repeat(CELL_WEIGHTS[cells], size) for _, size, cells in geometry])
    return (region * mask).sum()


def bank(shape):
    filters = haar.filter_bank(shape, [(1, 2)] * len(shape), [(1, 2, 3)] * len(shape))
    return np.random.default_rng(0).permutation(filters)[:64]


def features(*shape):
    return np.random.default_rng(1).integers(-999, 999, shape, np.int16)


@pytest.mark.parametrize("shape", [(6, 9), (6, 7, 8)])
def test_responses_are_sums_over_signed_cells(shape):
    filters, frames = bank(shape), features(10, *shape[1:])
    responses = haar.respond(haar.integral_image(frames), haar.corners(filters, shape), 5)
    assert responses.tolist() == [[plain_response(frames[at:], one) for at in range(5)] for one in filters]


@pytest.mark.parametrize("shape", [(6, 9), (6, 7, 8)])
def test_separate_slices_respond_at_any_offset(shape):
    filters, runs = bank(shape), features(4, 9, *shape[1:])
    expected = [[plain_response(run[3:], one) for run in runs] for one in filters]
    assert haar.SliceSet(runs).respond(filters, 3).tolist() == expected


def test_responses_stay_exact_when_the_integral_wraps_around():
    filters, frames = bank((6, 9)), features(20_000, 9) + np.int16(30_000)
    integral = haar.integral_image(frames)
    assert integral.min() < 0
    last = haar.respond(integral, haar.corners(filters, (6, 9)), len(frames) - 5)[:, -1]
    assert last.tolist() == [plain_response(frames[-6:], one) for one in filters]


def test_a_code_holds_whether_each_response_exceeds_its_threshold():
    filters, frames = bank((6, 9)), features(10, 9)
    encoder = HaarEncoder((6, 9), filters, np.full((64, 1), 50, np.int32), np.ones(64, np.float32))
    expected = [[plain_response(frames[at:], one) > 50 for one in filters] for at in range(5)]
    assert np.unpackbits(encoder.encode(frames), axis=1, bitorder="little").tolist() == expected
    with pytest.raises(ValueError, match="needs frames of shape"):
        encoder.encode(features(10, 8))
