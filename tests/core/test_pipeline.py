from dataclasses import replace

import numpy as np
import pytest

from airtally.core.pipeline import Pipeline
from airtally.core.segment import Snapshot, build_segment
from airtally.errors import ModelError, TableUnavailableError
from studio import MODEL, RATE, aired, entries_of, events_of, joined, music, names, noise, part, speech, spot, table

ADS = {f"spot-{n}": spot(n, 8 + 4 * n) for n in range(4)}
TRACKS = {"song": music(5, 60)}
TALK, LONG = speech(6, 5), ADS["spot-3"]
AIR = joined(TALK, *ADS.values(), part(TRACKS["song"], 10, 40), part(LONG, 0, 11), TALK, ADS["spot-0"])
AIR += noise(7, len(AIR) / RATE, 0.03)


@pytest.fixture(scope="module")
def snapshot():
    return table(ADS, TRACKS)


@pytest.mark.parametrize("seed", range(4))
def test_events_do_not_depend_on_how_the_samples_are_cut(snapshot, seed):
    cuts = np.sort(np.random.default_rng(seed).integers(len(AIR), size=3 * 10**seed))
    whole = events_of(snapshot, AIR)
    assert len(whole) == 14
    assert events_of(snapshot, *np.split(AIR, cuts)) == whole


def test_events_do_not_depend_on_segments_or_removed_references(snapshot):
    entries = entries_of(ADS | {"gone": ADS["spot-1"]}, TRACKS | {"gone too": np.tile(music(8, 60), 30)})
    parts = [entries[:2], entries[2:]]
    live = [np.array([not entry.reference.id.startswith("gone") for entry in some]) for some in parts]
    split = Snapshot(MODEL, [build_segment(MODEL.keys, some) for some in parts], live)
    assert events_of(split, AIR) == events_of(snapshot, AIR)


def test_a_spot_cut_by_either_end_of_the_recording_is_not_the_stations_fault(snapshot):
    first, second = aired(snapshot, part(LONG, 12), TALK, part(LONG, 0, 2.5))
    assert (first.complete, second.complete) == (None, None)
    assert (first.start, second.end) == pytest.approx((0, 15.5), abs=0.45)


def test_a_recording_of_just_the_spot_is_whole(snapshot):
    (airing,) = aired(snapshot, LONG)
    assert (airing.start, airing.end, airing.complete) == (0, 20, True)


@pytest.mark.parametrize("error_s", [0, -0.8, 0.8])
def test_a_short_outage_within_a_spot_leaves_one_airing_of_unknown_completeness(snapshot, error_s):
    assert names(aired(snapshot, TALK, part(LONG, 0, 6), 5 + error_s, part(LONG, 11), TALK)) == [("spot-3", None)]


def test_a_cut_that_was_heard_is_still_a_cut_beside_an_outage(snapshot):
    assert names(aired(snapshot, TALK, part(LONG, 4, 12), 20.0, TALK)) == [("spot-3", False)]


def test_an_airing_ends_during_an_outage_that_is_told_bit_by_bit(snapshot):
    pipeline = Pipeline(snapshot, "test")
    events = pipeline.feed(part(ADS["spot-0"], 0, 5)) + [e for _ in range(40) for e in pipeline.skip(0.5)]
    assert [(event.event, event.airing.complete) for event in events] == [("started", None), ("ended", None)]


def test_time_stays_exact_across_a_week_long_outage(snapshot):
    week_s = 7 * 86400 + 0.123
    first, second = aired(snapshot, LONG, week_s, TALK, LONG)
    assert (first.complete, second.complete) == (True, True)
    assert second.start == pytest.approx(25 + week_s, abs=0.03)


class Flaky:
    def __init__(self, segment):
        self.segment, self.away = segment, False

    def __getattr__(self, name):
        if self.away and name == "slots":
            raise TableUnavailableError("away")
        return getattr(self.segment, name)


def test_the_pipeline_keeps_time_while_the_table_is_away(snapshot):
    flaky = Flaky(snapshot.segments[0])
    pipeline = Pipeline(replace(snapshot, segments=[flaky]), "test")
    flaky.away = True
    with pytest.raises(TableUnavailableError):
        pipeline.feed(joined(TALK, TALK))
    flaky.away = False
    ended = (pipeline.feed(joined(TALK, LONG, TALK)) + pipeline.finish())[-1].airing
    assert (ended.start, ended.complete) == (pytest.approx(15, abs=0.03), True)


def test_another_models_table_is_refused(snapshot):
    other = replace(MODEL, features=replace(MODEL.features, floor_db=20.0))
    with pytest.raises(ModelError, match="another model"):
        Pipeline(snapshot, "test").use(Snapshot(other, [], []))
