import numpy as np
import pytest

from airtally_models.quantiser import SOFT_UNIT, levels, quantile_thresholds, soft_gray_bits

RESPONSES = np.random.default_rng(0).normal(0, 3000, (3, 1600)).astype(np.int32)
pytestmark = pytest.mark.parametrize("bits", [1, 2, 3, 4])


def gray(level):
    return level ^ level >> 1


def test_quantile_thresholds_make_every_level_equally_likely(bits):
    for row in levels(RESPONSES, quantile_thresholds(RESPONSES, bits)):
        assert np.bincount(row) == pytest.approx([1600 >> bits] * (1 << bits), abs=3)


def test_a_soft_bit_is_a_gray_bit_and_the_distance_to_changing_it(bits):
    thresholds, ranks = quantile_thresholds(RESPONSES, bits), np.arange(1 << bits)
    soft = soft_gray_bits(RESPONSES, thresholds, np.full(3, 900, np.float32), bits).reshape(3, bits, -1)
    gaps = RESPONSES[:, None] - thresholds[:, :, None] - 0.5
    for bit in range(bits):
        of_level = gray(ranks) >> (bits - 1 - bit) & 1
        assert np.array_equal(soft[:, bit] > 0, of_level[(gaps > 0).sum(axis=1)])
        margins = np.abs(gaps[:, np.diff(of_level) != 0]).min(axis=1)
        assert np.array_equal(np.abs(soft[:, bit]), np.minimum(margins * SOFT_UNIT // 900, 126) + 1)
