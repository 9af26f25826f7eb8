"""The contract for outages, on both databases."""

import pytest

from airtally.history.health import Change, Health
from airtally.history.outages import Outages
from airtally.history.roster import Channel, Roster
from airtally.history.selection import Selection
from airtally.history.spans import Span, Spans
from past import T0, writing


class Story:
    def __init__(self, connection):
        self._connection, self._roster = connection, Roster(connection)

    def configure(self, watch, at, *names):
        self._roster.configure(watch, "home", T0 + at, [Channel(name) for name in names])

    def heard(self, watch, since, until, channel="a", delay=0, **why):
        Spans(self._connection).put([Span(channel, str(since), T0 + since, T0 + until, T0 + until + delay, **why)])
        self.beat(watch, until + delay)

    def beat(self, watch, at):
        self._roster.beat(watch, "home", T0 + at)

    def health(self, at, *state):
        Health(self._connection).put(Change("a", T0 + at, *state))

    def end(self, watch, at=None):
        self._roster.end(watch, at and T0 + at, "stopped" if at else "killed")

    def outages(self, now, channel="a", **times):
        selection = Selection([channel], **{name: T0 + at for name, at in times.items()})
        found = Outages(self._connection, T0 + now).select(selection)
        return [(each.since - T0, None if each.ongoing else each.until - T0, each.reason) for each in found]


@pytest.fixture
def story(database_url):
    with writing() as connection:
        story = Story(connection)
        story.configure("one", 0, "a")
        story.health(0, "live")
        story.heard("one", 0, 100)
        yield story


def test_a_healthy_channel_has_no_outage_between_checkpoints(story):
    assert story.outages(now=104) == []


def test_a_delayed_feed_is_not_an_outage(story):
    story.heard("one", 0, 200, delay=45)
    assert story.outages(now=247) == []


def test_a_channel_that_claims_to_be_live_without_progress_has_an_outage(story):
    story.beat("one", 200)
    assert [outage[:2] for outage in story.outages(now=200)] == [(100, None)]


def test_an_outage_is_ongoing_and_then_ends_with_the_reason_of_the_next_span(story):
    story.health(105, "stalled", "source", "no sound")
    story.beat("one", 106)
    assert story.outages(now=106) == [(100, None, "no sound")]
    story.health(121, "live")
    story.heard("one", 120, 200, cause="source", reason="the stream stalled")
    assert story.outages(now=201) == [(100, 120, "the stream stalled")]


def test_time_after_a_kill_is_an_outage_before_and_after_the_restart(story):
    assert story.outages(now=150) == [(100, None, "Airtally was killed, or cannot reach its database")]
    story.end("one")
    story.configure("two", 160, "a")
    story.heard("two", 161, 200)
    assert story.outages(now=200) == [(100, 161, "Airtally was killed")]


def test_time_after_a_stop_is_an_outage_at_once(story):
    story.end("one", 100.5)
    assert story.outages(now=101) == [(100, None, "Airtally was stopped")]


def test_an_outage_names_what_began_it_and_a_later_stop(story):
    story.health(101, "down", "source", "404")
    story.end("one", 500)
    assert story.outages(now=600) == [(100, None, "404; later, Airtally was stopped")]


def test_a_channel_that_never_connects_is_out_from_the_start(story):
    story.configure("one", 100, "a", "b")
    assert story.outages(now=103, channel="b") == [(100, None, "connecting")]


def test_time_out_of_the_configuration_is_no_outage(story):
    story.configure("one", 101)
    story.configure("one", 500, "a")
    story.heard("one", 502, 600)
    assert story.outages(now=600) == [(500, 502, "connecting")]


def test_a_restart_without_a_channel_removes_it(story):
    story.configure("one", 100, "a", "b")
    story.end("one", 100.5)
    story.configure("two", 110, "b")
    story.configure("two", 500, "a", "b")
    story.heard("two", 500, 600)
    assert story.outages(now=600) == [(100, 110, "Airtally was stopped")]


def test_another_watch_does_not_remove_the_channels_of_a_living_one(story):
    story.configure("two", 100, "b")
    story.health(101, "down", "source", "404")
    story.beat("one", 300)
    assert story.outages(now=300) == [(100, None, "404")]


def test_two_watches_that_restart_in_turn_lose_no_outage(story):
    story.end("one")
    story.configure("other", 150, "b")
    story.configure("two", 200, "a")
    story.heard("two", 200, 300)
    assert story.outages(now=300) == [(100, 200, "Airtally was killed")]


def test_two_watches_of_one_channel_cover_for_each_other(story):
    story.configure("two", 95, "a")
    story.heard("two", 96, 300)
    assert story.outages(now=302) == []


def test_a_span_inside_an_outage_splits_it_and_both_parts_keep_the_reason(story):
    story.health(101, "down", "source", "404")
    story.heard("one", 150, 160)
    story.beat("one", 300)
    assert story.outages(now=300) == [(100, 150, "404"), (160, None, "404")]
    assert story.outages(now=300, since=140, until=170) == [(140, 150, "404"), (160, 170, "404")]


def test_an_old_checkpoint_does_not_shrink_its_span(story):
    story.heard("one", 0, 50)
    story.end("one", 100.5)
    assert story.outages(now=200)[0][0] == 100
