import numpy as np
import pytest
from scipy import signal

from studio import aired, events_of, joined, music, names, noise, part, silence, speech, spot, table, tone, voiced

BEFORE, AFTER = speech(900, 5.013), music(901, 9)
BED = music(10, 30)
MASTER = voiced(BED, 11)
FAMILY = {
    "master": MASTER,
    "other-tag": joined(part(MASTER, 0, 27), voiced(part(BED, 27), 12)),
    "other-middle": joined(part(MASTER, 0, 12), voiced(part(BED, 12, 15), 13), part(MASTER, 15)),
    "cut-down": joined(part(MASTER, 0, 9), part(MASTER, 24)),
    "first-half": part(MASTER, 0, 15),
    "other-voice": voiced(BED, 14),
}
PLAIN = spot(20, 20)


@pytest.fixture(scope="module")
def family():
    return table(FAMILY)


@pytest.fixture(scope="module")
def plain():
    return table({"plain": PLAIN, "another": spot(21, 10)})


def test_a_whole_spot_has_its_exact_times(plain):
    (airing,) = aired(plain, BEFORE, PLAIN, AFTER)
    assert (airing.reference, airing.complete, airing.coverage, airing.matched) == ("plain", True, 1, "audio")
    assert (airing.start, airing.end) == pytest.approx((5.013, 25.013), abs=0.03)
    assert (airing.reference_start, airing.reference_end, airing.speed) == (0, 20, 1)


def test_a_spot_is_announced_within_two_seconds_of_air(plain):
    started, ended = events_of(plain, BEFORE, PLAIN, AFTER)
    assert started.decided_at < 5.013 + 2
    assert ended.decided_at < 25.013 + 2


@pytest.mark.parametrize("name", FAMILY)
@pytest.mark.parametrize("hiss", [0, 0.012])
def test_versions_of_a_spot_are_each_named_once(family, name, hiss):
    air = joined(BEFORE, FAMILY[name], AFTER)
    events = events_of(family, air + noise(1, len(air) / 8000 + 1, hiss)[: len(air)])
    assert [event.event for event in events] == ["started", "ended"]
    assert names([events[1].airing]) == [(name, True)]


def test_versions_back_to_back_are_each_named_once(family):
    assert names(aired(family, BEFORE, *FAMILY.values(), AFTER)) == [(name, True) for name in FAMILY]


def test_the_right_one_of_many_dealer_tags_is_named():
    versions = {f"dealer-{n}": joined(part(MASTER, 0, 12), voiced(part(BED, 12, 15), 100 + n)) for n in range(40)}
    assert names(aired(table(versions), BEFORE, versions["dealer-31"], AFTER)) == [("dealer-31", True)]


def test_a_spot_cut_before_its_tag_names_the_versions_that_it_might_be():
    (airing,) = aired(table({name: FAMILY[name] for name in ("master", "other-tag")}), part(MASTER, 0, 20), AFTER)
    assert {airing.reference, *airing.alternatives} == {"master", "other-tag"}
    assert airing.complete is False


@pytest.mark.parametrize("air", [BED, 0.3 * BED, voiced(BED, 15)], ids=["bed", "quiet bed", "uncatalogued voice"])
def test_a_bed_is_not_its_spot(family, air):
    assert events_of(family, BEFORE, air, AFTER) == []


@pytest.mark.parametrize(
    ("lost_from", "lost_to"), [(0, 1), (0, 5), (8, 9), (8, 13), (2, 6), (14, 17), (19, 20), (12, 20)]
)
def test_a_spot_that_lost_a_part_is_one_incomplete_airing(plain, lost_from, lost_to):
    events = events_of(plain, BEFORE, part(PLAIN, 0, lost_from), part(PLAIN, lost_to), AFTER)
    assert [event.event for event in events] == ["started", "ended"]
    airing, length_s = events[1].airing, 20 - (lost_to - lost_from)
    assert airing.complete is False
    assert airing.coverage == pytest.approx(length_s / 20, abs=0.03)
    assert (airing.start, airing.end) == pytest.approx((5, 5 + length_s), abs=0.4)


def test_a_spot_that_lost_a_fifth_of_a_second_is_whole(plain):
    assert names(aired(plain, BEFORE, part(PLAIN, 0.2), BEFORE, part(PLAIN, 0, 19.8), AFTER)) == [("plain", True)] * 2


@pytest.mark.parametrize("filling", [silence(2), speech(30, 8)], ids=["dead air", "talk"])
def test_a_spot_with_its_middle_replaced_is_one_incomplete_airing(plain, filling):
    air = part(PLAIN, 0, 6), filling, part(PLAIN, 6 + len(filling) / 8000)
    assert names(aired(plain, BEFORE, *air, AFTER)) == [("plain", False)]


def test_a_spot_that_ends_on_an_uncatalogued_tag_is_incomplete(family):
    (airing,) = aired(family, BEFORE, part(MASTER, 0, 27), voiced(part(BED, 27), 16), AFTER)
    assert airing.complete is False
    assert airing.end == pytest.approx(32, abs=0.7)


def test_back_to_back_repeats_are_separate_airings(plain):
    airings = aired(plain, BEFORE, PLAIN, PLAIN, part(PLAIN, 0, 10), PLAIN, AFTER)
    assert names(airings) == [("plain", True), ("plain", True), ("plain", False), ("plain", True)]
    assert [airing.start for airing in airings] == pytest.approx([5, 25, 45, 55], abs=0.05)


@pytest.mark.parametrize("plays", [1, 2])
def test_a_spot_that_is_one_bar_over_and_over_is_counted_by_its_length(plays):
    jingle = np.tile(spot(22, 3.01), 5)
    assert names(aired(table({"jingle": jingle}), BEFORE, *[jingle] * plays, AFTER)) == [("jingle", True)] * plays


@pytest.mark.parametrize("seconds", [1, 1.5, 2])
@pytest.mark.parametrize("make", [spot, music])
def test_stings_are_found(seconds, make):
    stings = {f"sting-{n}": part(make(40 + n, 4), 1, 1 + seconds) for n in range(6)}
    air = [sound for n, sting in enumerate(stings.values()) for sound in (speech(50 + n, 2.017), sting, sting)]
    assert names(aired(table(stings), *air, AFTER)) == [(name, True) for name in stings for _ in range(2)]


@pytest.mark.parametrize("speed", [0.96, 0.99, 1.013, 1.03, 1.045])
def test_a_spot_played_at_another_speed_is_whole(plain, speed):
    (airing,) = aired(plain, BEFORE, signal.resample(PLAIN, round(len(PLAIN) / speed)), AFTER)
    assert airing.complete
    assert airing.speed == pytest.approx(speed, abs=0.003)


def test_silence_tone_hum_and_noise_match_nothing():
    ads = {
        "padded": joined(silence(3), spot(23, 6), silence(3)),
        "lined-up": joined(tone(5, 1000), spot(24, 6), tone(5, 50, 100, 150)),
        "hissing": joined(noise(2, 4, 0.002), spot(25, 5), noise(3, 4)),
    }
    flat = silence(8), tone(8, 1000), silence(1), tone(8, 50, 100, 150), noise(4, 8), noise(5, 8, 0.002), silence(8)
    assert events_of(table(ads), BEFORE, *flat, BEFORE, *flat) == []


def test_a_spot_is_whole_without_the_silence_around_it():
    content = spot(23, 6)
    (airing,) = aired(table({"padded": joined(silence(3), content, silence(3))}), BEFORE, content, AFTER)
    assert airing.complete
    assert (airing.start, airing.end, airing.reference_start) == pytest.approx((5, 11, 3), abs=0.1)


def test_unknown_content_gets_no_guess(family):
    assert events_of(family, *(make(60 + n, 20) for n in range(5) for make in (music, speech, spot))) == []


def test_a_shared_jingle_is_not_the_spot_that_it_ends(plain):
    assert events_of(plain, spot(26, 10), part(PLAIN, 17.5), AFTER) == []
