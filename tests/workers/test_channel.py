"""The real pipeline on a clock that the test sets."""

from dataclasses import replace

import numpy as np
import pytest

import sounds
from airtally.catalogue import Catalogue, open_table
from airtally.errors import TableUnavailableError
from airtally.media.samples import Gap
from airtally_workers.channel import Channel
from airtally_workers.clock import Clock
from airtally_workers.events import HealthEvent, event_record
from airtally_workers.metrics import ChannelMetrics, Metrics
from airtally_workers.sinks.console import LinePrinter
from airtally_workers.timeline import Block

EPOCH = 1_800_000_000
SPOT = (1, 12)
START_S, END_S, AIR_S = 5, 17, 30


class Rig:
    def __init__(self, snapshot, air):
        self.snapshot, self.rate, self.air = snapshot, snapshot.model.rate, air
        self.now, self.epoch, self.events, self.metrics = 0.0, EPOCH, [], Metrics()
        clock = Clock(lambda: self.now, lambda: self.epoch + self.now)
        self.channel = Channel("kiss", self.events.append, ChannelMetrics(self.metrics, "kiss"), clock)
        self.channel.use(snapshot)

    def play(self, start_s, end_s, kind=np.ndarray):
        step = self.rate // 5
        for first in range(start_s * self.rate, end_s * self.rate, step):
            self.now = max(self.now, (first + step) / self.rate)
            self.channel.receive(Block(self.air[first : first + step].view(kind), self.rate, self.now))

    def airings(self, kind="ended"):
        return [event for event in self.events if not isinstance(event, HealthEvent) and event.event == kind]

    def health(self):
        return [(event.state, event.cause) for event in self.events if isinstance(event, HealthEvent)]

    def seconds(self, name):
        return self.metrics.registry.get_sample_value(f"airtally_{name}_seconds_total", {"channel": "kiss"})


def rig_for(snapshot):
    rate = snapshot.model.rate
    air = [sounds.speech(1, START_S, rate), sounds.spot(*SPOT, rate), sounds.speech(2, AIR_S - END_S, rate)]
    return Rig(snapshot, np.concatenate(air))


@pytest.fixture
def rig(add_spots):
    with open_table(add_spots(coffee=SPOT)) as table:
        yield rig_for(table.snapshot())


def test_an_airing_inside_the_opening_burst_has_its_true_times(rig):
    rig.now = 10
    rig.play(0, AIR_S)
    (started,), (ended,) = rig.airings("started"), rig.airings()
    assert started.started_at - EPOCH == pytest.approx(START_S, abs=0.2)
    assert ended.started_at - EPOCH == pytest.approx(START_S, abs=0.1)
    assert ended.ended_at - EPOCH == pytest.approx(END_S, abs=0.5)
    assert (ended.airing.id, ended.airing.complete) == (started.airing.id, True)
    assert ended.revision > started.revision


def test_a_step_of_the_system_clock_leaves_an_airing_whole(rig):
    rig.play(0, 10)
    rig.epoch += 3600
    rig.play(10, AIR_S)
    (ended,) = rig.airings()
    assert ended.ended_at - ended.started_at == pytest.approx(END_S - START_S, abs=0.5)
    assert ended.airing.complete


def test_a_reconnect_whose_burst_covers_the_break_loses_and_doubles_nothing(rig):
    rig.play(0, 11)
    rig.channel.disconnect("gone")
    rig.now = 12
    rig.play(4, AIR_S)
    assert [event.airing.complete for event in rig.airings()] == [True]
    assert rig.health() == [("connecting", None), ("live", None), ("down", "source"), ("live", None)]
    assert rig.seconds("unheard") == 0


@pytest.mark.parametrize("fault", ["source", "table", "timestamps"])
def test_a_stretch_that_was_not_matched_is_never_the_stations_fault(rig, fault):
    rig.play(0, 10)
    if fault == "source":
        rig.channel.disconnect("gone")
    elif fault == "table":
        rig.channel.use(TableUnavailableError("no table in redis://:secret@host"))
        rig.play(10, 12)
        rig.channel.use(rig.snapshot)
        assert rig.health()[-2:] == [("down", "table"), ("live", None)]
    else:
        rig.play(10, 12, Gap)
    rig.play(12, AIR_S)
    (ended,) = rig.airings()
    assert ended.airing.complete is None
    assert ended.ended_at - EPOCH == pytest.approx(END_S, abs=0.5)
    assert (rig.seconds("audio"), rig.seconds("unheard")) == pytest.approx((AIR_S - 2, 2))
    assert "secret" not in str(rig.events)


def test_an_open_airing_ends_even_if_the_source_never_returns(rig):
    rig.play(0, 10)
    rig.channel.disconnect("gone")
    for rig.now in range(10, 200):
        rig.channel.wait(rig.now)
    (ended,) = rig.airings()
    assert ended.airing.complete is None
    assert ended.ended_at - EPOCH == pytest.approx(10, abs=0.6)


def test_a_new_model_ends_open_airings_and_keeps_true_time(add_spots):
    settings = add_spots(coffee=SPOT)
    with open_table(settings) as table, Catalogue(settings) as catalogue:
        rig = rig_for(table.snapshot())
        rig.play(0, 10)
        model = rig.snapshot.model
        catalogue.reindex(replace(model, keys=model.keys._replace(bits=model.keys.bits - 1)))
        rig.channel.use(table.snapshot())
        rig.play(10, AIR_S)
    before, after = rig.airings()
    assert before.airing.id != after.airing.id
    assert (before.airing.complete, after.airing.complete) == (None, None)
    assert after.ended_at - EPOCH == pytest.approx(END_S, abs=0.5)


def test_a_redis_that_fails_during_probing_is_reported_once(add_spots, redis_server, monkeypatch):
    monkeypatch.setenv("AIRTALLY_TABLE_MEMORY_MB", "0")
    with open_table(add_spots(redis_server.url, coffee=SPOT)) as table:
        rig = rig_for(table.snapshot())
        rig.play(0, 3)
        redis_server.stop()
        rig.play(3, AIR_S)
    assert rig.health() == [("connecting", None), ("live", None), ("down", "table")]
    assert rig.seconds("audio") < 4
    assert rig.airings() == []


def test_records_carry_clock_times_and_lines_keep_names_as_text(rig, capsys):
    rig.channel.name = "[b]\x1b"
    rig.play(0, AIR_S)
    record = event_record(rig.airings()[0])
    assert record["started_at"].startswith("2027-01-15T08:00:0")
    assert not {"start", "end"} & record.keys()
    for event in rig.events:
        LinePrinter(4)(event)
    lines = capsys.readouterr().out.splitlines()
    assert "[b]\\x1b" in lines[1]
    assert lines[-1].split()[2:6] == ["kiss", "ended", "ad", "coffee,"]
    assert lines[-1].endswith("s, complete")
