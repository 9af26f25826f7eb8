import numpy as np
import pytest

from airtally.core.decoders import codes_of
from airtally.core.slicer import Slicer
from airtally.models import default_model


@pytest.mark.parametrize("block", [97, 5000, 200_000])
def test_codes_do_not_depend_on_how_the_samples_are_cut(block):
    model, samples = default_model(), np.random.default_rng(0).normal(0, 0.1, 200_000).astype(np.float32)
    slicer, soft = Slicer(model, 7), np.empty((model.encoder.bits, 0), np.int8)
    for start in range(0, len(samples), block):
        for slices in slicer.feed(samples[start : start + block]):
            assert slices.first == soft.shape[1]
            soft = np.hstack([soft, model.encoder.soft_bits(slices.integral)])
    whole = codes_of(model, samples)
    assert np.array_equal(np.packbits(soft.T > 0, axis=1, bitorder="little"), whole[: len(whole) // 7 * 7])
