"""The contract for stored airings, on both databases."""

import threading
from dataclasses import replace

import pytest

from past import T0, play, put, stored

pytestmark = pytest.mark.usefixtures("database_url")


def summary(corrections):
    return [(each.airing.id, each.revision, each.superseded_by) for each in corrections]


def test_an_airing_comes_back_as_it_was_however_often_it_is_stored():
    report = play("a", 0.125, aliases=("b",), metadata={"title": "'; DROP TABLE airings; 銀\0"}, version=3)
    assert put(report, report) == []
    assert stored() == [report.airing]


def test_only_a_higher_revision_changes_an_airing():
    put(play("a", 0, revision=3, reference="new"), play("a", 0, revision=2, reference="old"))
    assert [airing.reference for airing in stored()] == ["new"]
    put(replace(play("a", 0, revision=4), retracted=True), play("a", 0, revision=3))
    assert stored() == []


def test_a_title_that_is_not_text_does_not_cost_the_airing():
    put(replace(play("a", 0), stream_title="nul \0 and \udc80"))
    assert len(stored()) == 1


@pytest.mark.parametrize(
    ("first", "second", "offset", "complete", "coverage"),
    [
        ((0, 12), (10, 30), 0.8, True, 1),
        ((0, 12), (20, 30), -1.5, None, 22 / 30),
        ((0, 3), None, 2, True, 1),
        ((20, 30), (0, 20), 0, True, 1),
        ((0, 12), None, 9, True, 1),
    ],
)
def test_two_parts_of_one_play_become_one_airing(first, second, offset, complete, coverage):
    corrections = put(play("a", 100, first), play("b", 100 + offset, second))
    assert summary(corrections) == [("a", 3, None), ("b", 3, "a")]
    (airing,) = stored()
    assert (airing.id, airing.start - T0, airing.end - T0, airing.complete) == ("a", 100, 130, complete)
    assert airing.coverage == pytest.approx(coverage)


def test_a_double_that_adds_nothing_is_only_retracted():
    assert summary(put(play("a", 0), play("b", 1, (5, 30)))) == [("b", 3, "a")]


def test_a_report_that_is_stored_again_gives_its_corrections_again():
    second = play("b", 0, (10, 30))
    assert put(play("a", 0, (0, 12)), second) == put(second)
    assert len(stored()) == 1


@pytest.mark.parametrize(
    "plays",
    [
        [play("a", 0), play("b", 30), play("c", 60)],
        [play("a", 0, length=2), play("b", 2, length=2)],
        [play("a", 0, (0, 3), complete=False), play("b", 3)],
        [play("a", 0, (0, 4), length=5), play("b", 5, (1, 5), length=5)],
        [play("a", 0), play("b", 0, channel="other"), play("c", 0, reference="other")],
    ],
    ids=["back to back", "stings", "false start", "repeat across a crash", "unrelated"],
)
def test_different_plays_stay_apart(plays):
    assert put(*plays) == []
    assert len(stored()) == len(plays)


def test_a_part_that_heard_only_a_shared_opening_takes_the_name_of_the_ending():
    put(play("a", 0, (0, 12), alternatives=("lime",)), play("b", 0, (11, 30), reference="lime"))
    assert [(airing.id, airing.reference, airing.alternatives) for airing in stored()] == [("a", "lime", ())]


def test_a_whole_report_settles_that_the_station_cut_the_play():
    put(play("a", 0, (0, 12)), play("b", 0, (0, 20), complete=False))
    assert [(airing.complete, airing.reference_end) for airing in stored()] == [(False, 20)]


@pytest.mark.parametrize("order", [1, -1])
def test_a_bed_follows_its_ad_when_that_is_joined(order):
    bed = play("bed", 0, (10, 30), reference="tune", kind="music", within="b")
    put(play("a", 0, (0, 12)), *[bed, play("b", 0, (10, 30))][::order])
    assert {airing.id: airing.within for airing in stored()} == {"a": None, "bed": "a"}


def test_a_reporter_that_joins_the_other_way_round_loses_nothing():
    put(play("a", 0, (0, 12)), play("b", 0, (10, 30)))
    put(play("b", 0, revision=3), replace(play("a", 0, (0, 12), revision=3), retracted=True, superseded_by="b"))
    assert [(airing.id, airing.complete) for airing in stored()] == [("a", True)]


def test_writers_that_report_one_play_at_once_leave_one_airing():
    put()
    threads = [threading.Thread(target=put, args=[play(str(number), number / 10)]) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(stored()) == 1
