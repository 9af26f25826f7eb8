import numpy as np
import pytest
from numba import njit

from airtally.core import air
from airtally.core.fingerprint import CODE_WORDS, FOREGROUND_SHIFT, RECORD_WORDS

SOFT = np.random.default_rng(0).integers(-50, 50, (128, 20), np.int8)
WEIGHTS = np.select([np.abs(SOFT) >= 21, np.abs(SOFT) >= 6], [3, 1]).T
RECORDS = np.random.default_rng(1).integers(0, 1 << 32, (20, RECORD_WORDS), np.uint32)


@njit
def similarities(codes, records, at):
    return air.similarity(codes, at, records, at), air.foreground_similarity(codes, at, records, at)


def packed(soft, power=1.0):
    out = np.empty((soft.shape[1], air.AIR_WORDS), np.uint32)
    air.pack(soft, np.full(len(out), power, np.float32), out)
    return out


def bits_of(words):
    return np.unpackbits(words.copy().view(np.uint8), axis=1, bitorder="little")


@pytest.mark.parametrize("bits", [32, 128])
def test_packing_keeps_each_bit_and_its_weight(bits):
    codes = packed(SOFT[:bits])
    for first, expected in [(air.BITS, SOFT.T > 0), (air.COUNTED, WEIGHTS > 0), (air.STRONG, WEIGHTS == 3)]:
        assert np.array_equal(bits_of(codes[:, first : first + CODE_WORDS]), expected & (np.arange(128) < bits))
    assert np.array_equal(codes[:, air.WEIGHT], WEIGHTS[:, :bits].sum(axis=1))


def test_similarity_is_the_cosine_between_weighted_and_plain_bits():
    products = WEIGHTS * np.where(bits_of(RECORDS[:, :CODE_WORDS]) == (SOFT.T > 0), 1, -1)
    foreground = RECORDS[:, CODE_WORDS:] >> FOREGROUND_SHIFT + np.arange(128) // 8 & 1 > 0
    for at, (row, marked) in enumerate(zip(products, foreground, strict=True)):
        cosines = [part.sum() / np.linalg.norm(part) / np.sqrt(len(part)) for part in (row, row[marked])]
        assert similarities(packed(SOFT), RECORDS, at) == pytest.approx(cosines, abs=1e-4)


def test_silence_and_unsure_bits_are_like_nothing():
    assert similarities(packed(SOFT, power=0), RECORDS, 0) == (0, 0)
    assert similarities(packed(SOFT // 12), RECORDS, 0) == (0, 0)


def test_recent_air_keeps_its_newest_slices_in_place():
    recent = air.RecentAir(views=1, kept=40)
    for _ in range(60):
        recent.append(air.Batch(recent.stop, [SOFT], np.ones(20, np.float32)))
        held = recent.stop - recent.first
        real = min(recent.stop, held // 20 * 20)
        assert held >= 60
        assert np.array_equal(recent.codes[0, held - real : held, :14], np.tile(packed(SOFT)[:, :14], (real // 20, 1)))
    assert recent.first > 0
