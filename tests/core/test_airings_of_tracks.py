import numpy as np
import pytest

from studio import RATE, aired, joined, music, names, part, silence, speech, spot, table, voiced

BEFORE, AFTER = speech(900, 5.013), speech(901, 9)
SONG = music(1, 90)
BEDDED = voiced(part(SONG, 30, 50), 2)
SPARSE = 0.5 * part(SONG, 60, 80) + joined(silence(14), speech(3, 6))


@pytest.fixture(scope="module")
def songs():
    return table({"bedded": BEDDED, "sparse": SPARSE}, {"song": SONG, "other": music(4, 70)})


def test_a_track_alone_never_yields_the_ads_that_it_is_the_bed_of(songs):
    (airing,) = aired(songs, BEFORE, SONG, AFTER)
    assert (airing.reference, airing.kind, airing.complete, airing.within) == ("song", "music", True, None)


@pytest.mark.parametrize(("name", "sound"), [("bedded", BEDDED), ("sparse", SPARSE)])
def test_a_track_under_an_ad_is_reported_within_it(songs, name, sound):
    ad, track = sorted(aired(songs, BEFORE, sound, AFTER), key=lambda airing: airing.kind)
    assert (ad.reference, ad.complete) == (name, True)
    assert (track.reference, track.within) == ("song", ad.id)


def test_a_presenter_over_a_song_leaves_one_whole_airing(songs):
    air = SONG.copy()
    for start_s in (0, 40):
        stretch = part(air, start_s, start_s + 10)
        stretch[:] = voiced(stretch, 5 + start_s)
    (airing,) = aired(songs, BEFORE, air, AFTER)
    assert (airing.reference, airing.complete) == ("song", True)
    assert (airing.start, airing.end) == pytest.approx((5, 95), abs=0.1)


@pytest.mark.parametrize(("gap_s", "resumes_s"), [(1, 21), (1, 20), (0, 21)], ids=["muted", "stalled", "dropped"])
def test_a_drop_out_leaves_one_airing(songs, gap_s, resumes_s):
    (airing,) = aired(songs, BEFORE, part(SONG, 0, 20), silence(gap_s), part(SONG, resumes_s), AFTER)
    assert airing.end == pytest.approx(115 + gap_s - resumes_s, abs=0.1)
    assert airing.coverage > 0.97


def test_a_track_made_of_one_loop_is_one_airing():
    loop = np.tile(music(6, 4.01), 20)
    (airing,) = aired(table(tracks={"loop": loop}), BEFORE, loop, AFTER)
    assert (airing.start, airing.end, airing.complete) == (
        pytest.approx(5, abs=0.1),
        pytest.approx(85.2, abs=0.1),
        True,
    )


def test_a_bed_played_on_a_loop_is_one_airing():
    bed = music(7, 12)
    (airing,) = aired(table(tracks={"bed": bed}), BEFORE, *[bed] * 6, AFTER)
    assert (airing.start, airing.end) == pytest.approx((5, 77), abs=0.1)


def test_a_song_played_twice_in_a_row_is_two_airings(songs):
    assert names(aired(songs, BEFORE, SONG, SONG, AFTER)) == [("song", True)] * 2


def test_two_excerpts_of_a_song_are_two_airings(songs):
    first, second = aired(songs, part(SONG, 5, 15), BEFORE, part(SONG, 52, 58), AFTER)
    assert (first.reference_start, first.reference_end) == pytest.approx((5, 15), abs=0.35)
    assert (second.start, second.reference_start) == pytest.approx((15, 52), abs=0.35)


def test_cross_faded_songs_are_both_whole(songs):
    other, fade = music(4, 70), np.linspace(0.3, 1, 4 * RATE, dtype=np.float32)
    middle = part(SONG, 86) * fade[::-1] + part(other, 0, 4) * fade
    assert names(aired(songs, part(SONG, 0, 86), middle, part(other, 4))) == [("song", True), ("other", True)]


def test_a_match_deep_inside_a_two_hour_reference_has_the_right_time():
    programme = joined(np.tile(spot(8, 60), 115), music(9, 300))
    (airing,) = aired(table(tracks={"programme": programme}), BEFORE, part(programme, 7000, 7015), AFTER)
    assert (airing.start, airing.end) == pytest.approx((5, 20), abs=0.35)
    assert airing.reference_start - airing.start == pytest.approx(7000 - 5.013, abs=0.03)
