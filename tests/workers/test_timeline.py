"""Each sample's value is the time at which it was on air, so what comes out can be checked against the truth."""

from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airtally_workers.backoff import Backoff
from airtally_workers.stretches import Block, Feed, Unheard
from airtally_workers.timeline import Timeline

RATE = 100
STEP_S = 0.2


def listen(timeline, start_s, end_s, arrival=lambda aired_at: aired_at, lump_s=0, date=None, epoch=0):
    stretches = []
    for first in range(round(start_s * RATE), round(end_s * RATE), round(STEP_S * RATE)):
        samples = np.arange(first, first + STEP_S * RATE, dtype=np.float32) / RATE
        aired_at = None if date is None else date + first / RATE
        block = Block(samples, RATE, arrival(first / RATE + STEP_S), Feed(lump_s=lump_s), aired_at=aired_at)
        stretches += timeline.arrive(block, epoch)
    return stretches


def burst_at(now):
    return lambda aired_at: max(now, aired_at)


def unheard_s(stretches):
    return sum(stretch.seconds for stretch in stretches if isinstance(stretch, Unheard))


def worst_error_s(timeline, stretches):
    errors, position_s = [], 0.0
    for stretch in stretches:
        if isinstance(stretch, Block):
            errors.append(abs(timeline.origin + position_s - stretch.samples[0]))
        position_s += stretch.seconds
    assert position_s == pytest.approx(timeline.position_s)
    return max(errors)


def test_a_burst_on_connecting_is_dated_back_to_when_it_was_on_air():
    timeline = Timeline()
    assert listen(timeline, 100, 116, burst_at(116)) == []
    stretches = listen(timeline, 116, 117)
    assert timeline.position_s == pytest.approx(17)
    assert worst_error_s(timeline, stretches) < 0.02


def test_audio_replayed_after_a_reconnect_is_heard_once():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + timeline.interrupt(reconnecting=True) + listen(timeline, 17, 30, burst_at(21))
    heard = np.concatenate([stretch.samples for stretch in stretches if isinstance(stretch, Block)])
    np.testing.assert_allclose(heard, np.arange(30 * RATE) / RATE, atol=1e-3)


def test_what_a_reconnect_missed_is_unheard():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + timeline.interrupt(reconnecting=True) + listen(timeline, 23, 30, burst_at(25))
    assert unheard_s(stretches) == pytest.approx(3)
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_stall_that_the_network_makes_up_loses_nothing():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + listen(timeline, 20, 20.2, burst_at(24))
    stretches += listen(timeline, 20.2, 30, burst_at(26))
    assert unheard_s(stretches) == 0
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_stall_that_loses_audio_is_unheard():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + listen(timeline, 25, 30)
    assert unheard_s(stretches) == pytest.approx(5)
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_server_that_sends_in_large_chunks_loses_nothing():
    timeline = Timeline()
    stretches = listen(timeline, 0, 100, lambda aired_at: 4 * np.ceil(aired_at / 4 - 1e-9))
    assert timeline.position_s == pytest.approx(100)
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_source_that_stays_away_is_skipped_meanwhile_and_only_once():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + timeline.interrupt(reconnecting=True)
    for now in range(21, 300):
        stretches += timeline.wait(now)
    assert timeline.position_s > 280
    stretches += listen(timeline, 296, 310, burst_at(300))
    assert unheard_s(stretches) == pytest.approx(276)
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_burst_followed_by_nothing_is_still_heard():
    timeline = Timeline()
    assert timeline.wait(5) + listen(timeline, 10, 14, burst_at(14)) + timeline.wait(15) == []
    assert sum(block.seconds for block in timeline.wait(20)) == pytest.approx(4)


def test_a_flood_is_not_held_without_limit():
    timeline = Timeline()
    listen(timeline, 0, 100, lambda _: 0)
    assert timeline.position_s == pytest.approx(100)


@pytest.mark.parametrize("drift", [-500e-6, 500e-6])
def test_times_follow_a_station_whose_clock_drifts(drift):
    timeline = Timeline()
    stretches = listen(timeline, 0, 7200, lambda aired_at: aired_at * (1 + drift))
    assert unheard_s(stretches) == 0
    assert timeline.origin + timeline.position_s == pytest.approx(7200 * (1 + drift), abs=0.05)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 20), st.integers(2, 40)), min_size=1), st.randoms())
def test_any_run_of_outages_and_bursts_keeps_true_time(connections, random):
    timeline, stretches, now = Timeline(), [], 100
    for away_s, burst_s, live_s in connections:
        for waited_s in range(away_s):
            stretches += timeline.wait(now + waited_s)
        now += away_s
        late_s = random.uniform(0, 0.04)
        stretches += listen(timeline, now - burst_s, now + live_s, lambda at, now=now, s=late_s: max(now, at) + s)
        stretches += timeline.interrupt(reconnecting=True)
        now += live_s
    assert worst_error_s(timeline, stretches) < 0.1


def in_segments(aired_at):
    return 6 * np.ceil(aired_at / 6 - 1e-9) + 1.5 * (np.ceil(aired_at / 6 - 1e-9) % 3)


def test_a_stall_that_is_made_up_only_after_it_was_written_off_keeps_true_time():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20) + timeline.wait(33) + listen(timeline, 20, 40, burst_at(34))
    assert unheard_s(stretches) == pytest.approx(3)
    assert worst_error_s(timeline, stretches) < 0.02


def test_segments_that_are_fetched_unevenly_and_across_a_reconnect_lose_nothing():
    timeline = Timeline()
    stretches = listen(timeline, 0, 66, in_segments, lump_s=6) + timeline.interrupt(reconnecting=True)
    stretches += listen(timeline, 66, 120, lambda at: max(81, in_segments(at)), lump_s=6)
    assert unheard_s(stretches) == 0
    assert worst_error_s(timeline, stretches) < 0.02


def test_a_sources_own_dates_are_believed_whatever_our_clock_does():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20, lambda at: at + 25, date=5000, epoch=5000)
    stretches += listen(timeline, 20, 30, lambda at: at + 25, date=5000, epoch=8600) + timeline.interrupt(
        reconnecting=True
    )
    stretches += listen(timeline, 24, 40, burst_at(65), date=5000, epoch=8600)
    stretches += listen(timeline, 46, 50, burst_at(75), date=5000, epoch=8600)
    assert (timeline.epoch, unheard_s(stretches)) == (5000, pytest.approx(6))
    assert worst_error_s(timeline, stretches) < 0.02


def test_dates_that_leap_within_a_connection_lose_no_audio():
    timeline = Timeline()
    stretches = listen(timeline, 0, 20, date=5000) + listen(timeline, 20, 40, date=4970)
    assert sum(stretch.seconds for stretch in stretches) == pytest.approx(40)
    assert timeline.origin + timeline.position_s == pytest.approx(5010)


def test_a_flood_is_timed_by_its_samples():
    timeline = Timeline()
    listen(timeline, 0, 100, lambda at: at / 100)
    origin = timeline.origin
    listen(timeline, 100, 1000, lambda at: at / 100)
    assert timeline.origin == origin


def test_retries_slow_down_to_a_limit_and_start_over():
    backoff = Backoff(Random(1))
    delays = [backoff.next_delay_s() for _ in range(50)]
    assert delays[:4] == sorted(delays[:4])
    assert all(2 <= delay <= 4 for delay in delays[5:])
    backoff.reset()
    assert backoff.next_delay_s() <= 0.25
