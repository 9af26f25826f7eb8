from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airtally.errors import MediaError
from airtally.media import conform
from airtally.media.arrays import ArrayConverter
from airtally.media.resample import PASSBAND, _design, _filter
from sounds import music, speech

RATES = [8000, 11025, 16000, 22050, 44100, 44101, 48000, 96000]


def tone(hz, seconds, rate):
    return np.sin(2 * np.pi * hz * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize("target", [8000, 11025])
@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize("share", [0.02, PASSBAND])
def test_a_tone_in_the_passband_keeps_its_level_and_phase(rate, target, share):
    hz = share * min(rate, target)
    converted = conform(tone(hz, 1, rate), rate, target)
    assert len(converted) == target
    assert np.abs(converted - tone(hz, 1, target))[100:-100].max() < 0.005


@pytest.mark.parametrize("rate", [16000, 22050, 44100, 48000, 96000])
def test_what_would_alias_into_the_passband_is_50_db_down(rate):
    for hz in np.linspace((1 - PASSBAND) * 11025, 0.499 * rate, 25):
        assert np.abs(conform(tone(hz, 0.2, rate), rate, 11025))[100:-100].max() < 10 ** (-50 / 20)


@pytest.mark.parametrize(("up", "down", "phase"), [(1, 4, 0), (80, 441, 17), (441, 320, 300), (1025, 4001, 5)])
def test_the_kernel_is_a_plain_polyphase_filter(up, down, phase):
    samples, filters = np.random.default_rng(0).standard_normal(30_000, np.float32), _design(up, down)
    firsts, phases = np.divmod(phase + np.arange(4999) * down, up)
    windows = np.lib.stride_tricks.sliding_window_view(samples, filters.shape[1])[firsts]
    expected = (windows * filters[phases * len(filters) // up]).sum(axis=1)
    np.testing.assert_allclose(_filter(samples, filters, phase, up, down, 4999), expected, atol=1e-5)


def test_an_hour_does_not_drift():
    converter, minute = ArrayConverter(16000, 11025), np.zeros(60 * 16000, np.float32)
    before = sum(len(block) for _ in range(60) for block in converter.feed(minute))
    rest = np.concatenate([*converter.feed(np.eye(1, 16000, 320)[0]), converter.finish()])
    assert before + np.argmax(rest) in (3600 * 11025 + 220, 3600 * 11025 + 221)
    assert before + len(rest) == 3601 * 11025


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from(RATES), st.sampled_from([1, 2, 6]), st.lists(st.integers(100, 20_000), max_size=8))
def test_the_result_does_not_depend_on_the_blocks(rate, channels, cuts):
    samples = np.random.default_rng(0).uniform(-1, 1, (20_000, channels))
    converter = ArrayConverter(rate, 11025)
    blocks = [
        block for start, stop in pairwise([0, *sorted(cuts), None]) for block in converter.feed(samples[start:stop])
    ]
    np.testing.assert_array_equal(np.concatenate([*blocks, converter.finish()]), conform(samples, rate, 11025))


def test_one_inverted_side_does_not_cancel_the_other():
    sound = music(1, 3, 8000)
    np.testing.assert_allclose(conform(np.c_[sound, -sound], 8000, 8000), sound, atol=1e-6)


def test_inversion_is_followed_as_it_comes_and_goes():
    sound = music(1, 9, 8000)
    right = sound.copy()
    right[24_300:48_300] *= -1
    wrong = np.abs(conform(np.c_[sound, right], 8000, 8000) - sound) > 1e-5
    assert wrong.sum() <= 0.2 * 8000


@pytest.mark.parametrize("polarity", [1, -1])
def test_a_wide_mix_yields_its_middle_once_a_voice_has_shown_how_it_is_wired(polarity):
    middle, side = music(1, 13, 8000), 0.5 * speech(2, 13, 8000)
    side[:40_000] = 0
    mono = conform(np.c_[middle + side, polarity * (middle - side)], 8000, 8000)
    assert np.mean(np.abs(mono - middle) < 1e-5) > 0.97


def test_a_mix_with_more_side_than_middle_is_not_taken_for_inverted():
    middle, side = music(1, 8, 8000), 1.7 * music(2, 8, 8000)
    assert np.mean(np.abs(conform(np.c_[middle + side, middle - side], 8000, 8000) - middle) < 1e-5) > 0.97


def test_surround_keeps_the_centre_and_drops_the_subwoofer():
    samples = np.zeros((8000, 6))
    samples[:, 2], samples[:, 3] = speech(1, 1, 8000), tone(50, 1, 8000)
    np.testing.assert_allclose(conform(samples, 8000, 8000), 0.707 * samples[:, 2], atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "scale", "offset"), [("i2", 2**15, 0), (">i2", 2**15, 0), ("i4", 2**31, 0), ("u1", 128, 128)]
)
def test_integers_are_scaled_to_their_range(dtype, scale, offset):
    sound = 0.5 * tone(440, 1, 8000)
    np.testing.assert_allclose(conform((sound * scale + offset).round().astype(dtype), 8000, 8000), sound, atol=0.005)


def test_channels_may_lie_on_either_axis():
    stereo = np.c_[music(1, 1, 16000), music(2, 1, 16000)]
    np.testing.assert_array_equal(conform(stereo, 16000, 8000), conform(stereo.T, 16000, 8000))


def test_no_samples_give_no_samples():
    assert conform(np.empty(0), 44100, 8000).shape == (0,)


@pytest.mark.parametrize(
    ("samples", "rate", "reason"),
    [
        ([0.0, np.nan], 8000, "NaN"),
        ([0.0, -np.inf], 8000, "infinity"),
        (np.zeros((2, 2, 2)), 8000, "axes"),
        (np.zeros(9, complex), 8000, "complex"),
        (np.zeros(9, np.int64), 8000, "full scale"),
        (np.zeros((100, 100)), 8000, "channels"),
        (np.zeros(9), 0, "sample rate"),
        (np.zeros(9), 44.1, "sample rate"),
    ],
)
def test_what_is_not_sound_is_refused_with_its_reason(samples, rate, reason):
    with pytest.raises(MediaError, match=reason):
        conform(samples, rate, 8000)
