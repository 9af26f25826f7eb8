import numpy as np
import pytest

from airtally.core.enrol import alike, fingerprint, same_content, sketch
from airtally.core.fingerprint import Fingerprint
from airtally.errors import MediaError
from studio import MODEL, joined, noise, part, silence, speech, spot, tone

SPOT = spot(1, 15)


def print_of(*sounds):
    return fingerprint(MODEL, sounds)


def test_a_fingerprint_does_not_depend_on_blocks_and_survives_storage():
    stored = print_of(SPOT).to_bytes()
    assert print_of(*np.array_split(SPOT, 77)).to_bytes() == stored
    assert Fingerprint.from_bytes(stored).to_bytes() == stored


@pytest.mark.parametrize(
    ("sound", "reason"),
    [
        (silence(0), "silent"),
        (silence(5), "silent"),
        (noise(1, 5, 2e-5), "silent"),
        (tone(5, 1000), "steady tone"),
        (tone(5, 50, 100, 150), "steady tone"),
        (joined(silence(3), part(SPOT, 0, 0.5)), "needs 0.9 s"),
    ],
)
def test_what_could_never_be_found_is_refused_with_the_reason(sound, reason):
    with pytest.raises(MediaError, match=reason):
        print_of(sound)


def test_a_quieter_and_noisier_copy_is_the_same_content():
    copy = print_of(0.5 * SPOT + noise(2, 15, 0.0005))
    assert same_content(print_of(SPOT), copy)
    sketches = np.array([list(sketch(print_of(sound))) for sound in (spot(2, 15), SPOT, spot(3, 15))], np.uint8)
    assert alike(sketch(copy), sketches).tolist() == [1]


def test_half_a_second_of_other_words_is_other_content():
    assert not same_content(print_of(SPOT), print_of(part(SPOT, 0, 7), part(speech(4, 2), 0, 0.5), part(SPOT, 7.5)))
