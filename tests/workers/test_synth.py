import numpy as np
import pytest
from scipy.signal import correlate

from airtally import synth

MAKERS = [synth.music, synth.speech, synth.spot]


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(("seconds", "rate"), [(0.25, 8000), (3.3, 11025), (2, 48000)])
def test_a_sound_has_the_length_and_level_promised_and_is_the_same_each_time(make, seconds, rate):
    samples = make(1, seconds, rate)
    assert (samples.shape, samples.dtype) == ((round(seconds * rate),), np.float32)
    assert 10 * np.log10(np.mean(samples**2)) == pytest.approx(-23, abs=0.1)
    np.testing.assert_array_equal(samples, make(1, seconds, rate))


def test_no_two_sounds_share_material_at_any_offset():
    sounds = [make(seed, 8, 8000) for make in MAKERS for seed in (1, 2)]
    for index, first in enumerate(sounds):
        for second in sounds[:index]:
            assert np.abs(correlate(first, second)).max() < 0.15 * (first @ first)
