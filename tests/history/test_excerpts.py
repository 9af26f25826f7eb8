from airtally.core.airing import Airing
from airtally.history.joining import same_play


def excerpt(start, reference_start, seconds, complete=False):
    measures = 0.1, 0.9, 1.0, reference_start, reference_start + seconds, "audio"
    return Airing(str(start), "kiss", "song", "music", start, start + seconds, complete, *measures)


def test_two_excerpts_of_a_song_a_few_seconds_apart_are_two_plays():
    assert not same_play(excerpt(7, 63, 16), excerpt(27, 81, 11))


def test_parts_that_run_on_in_time_or_lie_around_an_outage_are_one_play():
    assert same_play(excerpt(7, 63, 16), excerpt(27, 83, 11))
    assert same_play(excerpt(7, 63, 16, complete=None), excerpt(27, 81, 11))
