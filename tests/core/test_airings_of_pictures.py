from itertools import pairwise

import numpy as np
import pytest
from scipy import ndimage

from airtally import synth
from airtally.core.enrol_pictures import can_be_found, fingerprint_pictures
from airtally.core.pictures import FPS, HEIGHT, WIDTH, Pictures
from airtally.core.pipeline import Pipeline
from airtally.core.reference import Reference
from airtally.core.segment import Entry, Snapshot, build_segment
from airtally.errors import MediaError
from airtally.models import default_model
from studio import MODEL, RATE, names

VIDEO = default_model("video")


def footage(seed, seconds):
    return synth.footage(seed, seconds, FPS, (HEIGHT, WIDTH))


def still(seed, seconds):
    return np.repeat(footage(seed, 2)[10:11], seconds * FPS, axis=0)


def flat(grey, seconds):
    return np.full((seconds * FPS, HEIGHT, WIDTH), grey, np.uint8)


def bars(seconds):
    greys = np.array([180, 162, 131, 112, 84, 65, 35], np.uint8)
    return flat(0, seconds) + greys[np.arange(WIDTH) * 7 // WIDTH]


def inset(frames, left, top, width, height, around):
    """`around` is a grey, or frames."""
    aired = np.broadcast_to(around, frames.shape).astype(np.uint8)
    aired[:, top : top + height, left : left + width] = ndimage.zoom(
        frames, (1, height / HEIGHT, width / WIDTH), order=1
    )
    return aired


def table(**ads):
    prints = {name: fingerprint_pictures(VIDEO, [frames]) for name, frames in ads.items()}
    entries = [
        Entry(serial, Reference(name, "ad", one.duration_s, media=("video",)), one)
        for serial, (name, one) in enumerate(prints.items())
    ]
    return Snapshot(MODEL, [], [], Snapshot(VIDEO, [build_segment(VIDEO.keys, entries)], [np.ones(len(ads), bool)]))


def events_of(snapshot, *parts, cuts=()):
    """A number among `parts` is that many seconds of outage."""
    pipeline, events = Pipeline(snapshot, "test"), []
    for part in parts:
        if np.isscalar(part):
            events += pipeline.skip(part)
            continue
        for first, stop in pairwise([0, *cuts, len(part)]):
            events += pipeline.feed(np.zeros((stop - first) * RATE // FPS), Pictures(0, part[first:stop]), mute=True)
    return events + pipeline.finish()


def aired(snapshot, *parts):
    return sorted((e.airing for e in events_of(snapshot, *parts) if e.event == "ended"), key=lambda one: one.start)


BEFORE, AFTER, SPOT = footage(900, 5), footage(901, 8), footage(1, 12)


@pytest.fixture(scope="module")
def plain():
    return table(spot=SPOT, another=footage(2, 8))


def with_ticker(frames):
    frames = frames.copy()
    frames[:, 58:69], frames[:, 3:11, 108:124] = footage(7, 30)[: len(frames), :11], 235
    return frames


def squeezed_in_the_middle(frames):
    return np.concatenate([frames[:90], inset(frames[90:130], 28, 0, 100, 56, 60), frames[130:]])


STATIONS = {
    "as sent": lambda frames: frames,
    "letterbox": lambda frames: inset(frames, 0, 9, WIDTH, 54, 0),
    "pillarbox": lambda frames: inset(frames, 16, 0, 96, HEIGHT, 0),
    "squeeze-back in mid-spot": squeezed_in_the_middle,
    "squeeze-back within graphics": lambda frames: inset(frames, 32, 0, 96, 54, still(8, 25) // 8),
    "logo and ticker": with_ticker,
    "cropped": lambda frames: ndimage.zoom(frames[:, 4:68, 7:121], (1, 72 / 64, 128 / 114), order=1),
    "sides cut off": lambda frames: ndimage.zoom(frames[:, :, 16:112], (1, 1, 4 / 3), order=1),
    "dim": lambda frames: frames // 3,
}


@pytest.mark.parametrize("station", STATIONS)
def test_a_spot_is_whole_whatever_the_station_does_to_the_picture(plain, station):
    (airing,) = aired(plain, STATIONS[station](np.concatenate([BEFORE, SPOT, AFTER])))
    assert (airing.reference, airing.complete, airing.matched) == ("spot", True, "video")
    assert (airing.start, airing.end) == pytest.approx((5, 17), abs=0.12)


def test_a_letterboxed_reference_is_found_without_its_bars_and_with_them():
    boxed = inset(SPOT, 0, 9, WIDTH, 54, 0)
    assert names(aired(table(spot=boxed), BEFORE, SPOT, AFTER, boxed, AFTER)) == [("spot", True)] * 2


@pytest.mark.parametrize(("lost_from", "lost_to"), [(0, 20), (50, 80), (105, 120)])
def test_a_spot_that_lost_a_part_is_one_incomplete_airing(plain, lost_from, lost_to):
    assert names(aired(plain, BEFORE, SPOT[:lost_from], SPOT[lost_to:], AFTER)) == [("spot", False)]


def test_a_spot_with_a_second_of_other_pictures_in_it_is_incomplete(plain):
    assert names(aired(plain, BEFORE, SPOT[:50], AFTER[:10], SPOT[60:], AFTER)) == [("spot", False)]


def test_a_spot_that_freezes_is_incomplete(plain):
    assert names(aired(plain, BEFORE, SPOT[:70], SPOT[[69] * 50], AFTER)) == [("spot", False)]


def test_an_outage_within_a_spot_is_not_the_stations_fault(plain):
    assert names(aired(plain, BEFORE, SPOT[:40], 3.0, SPOT[70:], 100.0, SPOT)) == [("spot", None), ("spot", True)]


def test_an_end_card_tells_versions_apart():
    versions = {name: np.concatenate([SPOT[:90], still(seed, 3)]) for seed, name in enumerate("abc", 10)}
    unknown = np.concatenate([SPOT[:90], still(20, 3)])
    found = aired(table(**versions), BEFORE, versions["b"], versions["a"], versions["c"], unknown, AFTER)
    assert names(found[:3]) == [("b", True), ("a", True), ("c", True)]
    assert [airing.complete for airing in found[3:]] == [False]


def test_stills_black_bars_and_shared_borders_start_nothing():
    template = still(30, 12)
    ads = {
        "carded": np.concatenate([footage(3, 3), still(31, 8)]),
        "lined-up": np.concatenate([bars(5), flat(0, 3), footage(4, 4), flat(0, 3)]),
        "framed": inset(SPOT, 40, 20, 48, 27, template),
    }
    frozen = np.repeat(ads["carded"][15:16], 80, axis=0)
    air = still(31, 8), bars(8), flat(0, 8), flat(255, 4), frozen, inset(footage(5, 12), 40, 20, 48, 27, template)
    assert aired(table(**ads), BEFORE, *air, AFTER) == []


def test_a_spot_is_whole_without_its_bars_and_black():
    reference = np.concatenate([bars(5), flat(0, 3), SPOT, flat(0, 3)])
    (airing,) = aired(table(spot=reference), BEFORE, SPOT, AFTER)
    assert (airing.complete, airing.start, airing.reference_start) == (True, pytest.approx(5, abs=0.12), 8)


def test_events_do_not_depend_on_how_the_pictures_are_cut(plain):
    air = np.concatenate([BEFORE, SPOT, SPOT[:70], AFTER, footage(2, 8), AFTER])
    whole = events_of(plain, air)
    assert [event.event for event in whole].count("ended") == 3
    assert events_of(plain, air, cuts=range(2, len(air), 2)) == whole


def test_a_still_cannot_be_found_and_black_is_refused():
    assert can_be_found(fingerprint_pictures(VIDEO, [SPOT]))
    assert not can_be_found(fingerprint_pictures(VIDEO, [still(1, 5)]))
    with pytest.raises(MediaError, match="only black"):
        fingerprint_pictures(VIDEO, [flat(0, 5), bars(2)])
