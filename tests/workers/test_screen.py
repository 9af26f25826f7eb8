"""Black and frozen pictures, and what they make of a channel's state."""

import numpy as np
import pytest

from airtally import synth
from airtally.core.pictures import FPS, HEIGHT, WIDTH, Pictures
from airtally.history.health import Change
from airtally.media import read_media
from airtally_workers.health import Health
from airtally_workers.stretches import Block
from screens import write_video

RATE = 100
LOUD, QUIET = np.full(RATE // 5, 0.1, np.float32), np.zeros(RATE // 5, np.float32)


def moving(seconds):
    return synth.footage(1, seconds, FPS, (HEIGHT, WIDTH))


def still(seconds):
    return np.repeat(moving(0.1), seconds * FPS, axis=0)


def black(seconds):
    frames = np.zeros((seconds * FPS, HEIGHT, WIDTH), np.uint8)
    frames[:, 4:12, 104:124] = 230  # The station's logo.
    return frames


def reports(*parts, samples=LOUD, mute=False):
    """Each change, with the second at which it came. A part is frames, or so many seconds without any."""
    health, changes, into_s = Health(), [], 0.0
    for part in parts:
        missing = isinstance(part, int)
        for pictures in (
            [None] * (5 * part) if missing else [Pictures(0, two) for two in np.split(part, len(part) // 2)]
        ):
            health.receive(Block(samples, RATE, into_s, into_s=into_s, pictures=pictures, mute=mute))
            into_s += 0.2
            if not changes or changes[-1][0] != health.report:
                changes.append((health.report, round(into_s)))
    return changes


def states(*parts, **sound):
    return [(report[0], at_s) for report, at_s in reports(*parts, **sound)]


def test_black_between_spots_and_an_end_card_are_no_faults():
    assert states(moving(2), black(6), moving(2), black(6), still(20), moving(2), still(20)) == [("live", 0)]


def test_a_long_black_under_a_logo_is_black_and_never_frozen():
    assert states(moving(2), black(40), moving(2)) == [("live", 0), ("black", 12), ("live", 42)]


def test_a_dark_scene_is_not_black():
    assert states(moving(15) // 5) == [("live", 0)]


def test_a_still_is_frozen_through_coding_noise_and_key_frames(tmp_path):
    frames = np.repeat(synth.footage(1, 0.1, FPS), 34 * FPS, axis=0)
    noise = np.random.default_rng(1).integers(-8, 9, frames.shape, np.int16)
    pumping = 4 * (np.arange(len(frames), dtype=np.int16) // 12 % 2)[:, None, None]
    frames = np.clip(frames + noise + pumping, 0, 255).astype(np.uint8)
    path = write_video(tmp_path / "still.mp4", frames, FPS, options={"g": "12", "crf": "28"})
    decoded = np.concatenate([scene.pictures.frames for scene in read_media(path, 8000) if scene.pictures])
    assert states(decoded, moving(2)[::-1]) == [("live", 0), ("frozen", 30), ("live", 34)]


def test_a_small_movement_or_a_slow_pan_is_not_frozen():
    talking = still(40)
    talking[::7, 40:48, 60:68] //= 2
    wide = synth.footage(1, 0.1, FPS, (HEIGHT, WIDTH + 20))[0]
    panning = np.stack([wide[:, number // 20 :][:, :WIDTH] for number in range(40 * FPS)])
    assert states(talking) == states(panning) == [("live", 0)]


def test_pictures_that_stop_coming_are_frozen_but_radio_never_is():
    (_, ((state, _, reason), at_s)) = reports(moving(2), 35)
    assert (state, at_s, "no picture" in reason) == ("frozen", 32, True)
    assert states(40) == [("live", 0)]


def test_silence_outranks_black_and_its_reason_names_both():
    state, _, reason = reports(black(12), samples=QUIET)[-1][0]
    assert (state, "dBFS" in reason, "black" in reason) == ("silent", True, True)


def test_a_channel_without_a_soundtrack_is_live():
    assert states(moving(15), samples=QUIET, mute=True) == [("live", 0)]


def test_a_soundtrack_that_vanishes_under_its_pictures_is_silent():
    health = Health()
    health.receive(Block(LOUD, RATE, 0))
    health.receive(
        Block(np.zeros(11 * RATE, np.float32), RATE, 11, into_s=0.2, pictures=Pictures(0, moving(11)), mute=True)
    )
    assert health.report[0] == "silent"


@pytest.mark.parametrize("state", ["black", "frozen"])
def test_history_counts_a_bad_picture_as_monitored(state):
    assert Change("tv", 0, state).monitored
