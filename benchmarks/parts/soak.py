"""Days of one channel fed flat out on a made-up clock, and 2,000 real reconnections. Needs Linux.

The station's clock runs 50 ppm fast (half a minute a week) and its blocks come up to 0.1 s late. Growth is the
largest rise after the first quarter of each run.
"""

import gc
import os
import queue
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from airtally import synth
from airtally.catalogue import Catalogue, open_table
from airtally.core.segment import Snapshot
from airtally.settings import Settings
from airtally_workers.channel import Channel
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.clock import Clock
from airtally_workers.events import Checkpoint, Event, LiveAiringEvent
from airtally_workers.metrics import ChannelMetrics, Metrics
from airtally_workers.reader import Delivery, Disconnected, Reader
from airtally_workers.sources import BLOCK_S
from airtally_workers.sources.factory import open_source
from airtally_workers.stretches import Block
from benchmarks.bench import Bench
from benchmarks.processes import BenchmarkError
from benchmarks.rows import Row, at_most
from benchmarks.transmitter import RATE, encode, transmitting
from benchmarks.usage import Usage, usage

_CYCLE_S, _SPOT_AT_S, _SPOT_S = 300, 100, 20
_DRIFT, _JITTER_S = 50e-6, 0.1
_EPOCH = 1.8e9
_RECONNECTS = 2000
_BETWEEN_BACK_OFFS = 250
"""A reader pauses only when it has been through its list of sources, so it is given the same one this many times."""
_READINGS = 20
_FLAT_MB = 5


def measure(bench: Bench) -> Iterator[Row]:
    settings = Settings(bench.folder())
    with Catalogue(settings) as catalogue:
        catalogue.add_samples(synth.spot(1, _SPOT_S, RATE), RATE, id="spot")
    with open_table(settings) as table:
        yield from _days(table.snapshot(), bench.days, bench.folder())
        yield from _reconnects(table.snapshot(), bench.folder())


def _cycle(rate: int) -> synth.Samples:
    after_s = _CYCLE_S - _SPOT_AT_S - _SPOT_S
    return np.r_[synth.speech(2, _SPOT_AT_S, rate), synth.spot(1, _SPOT_S, rate), synth.music(3, after_s, rate)]


def _days(snapshot: Snapshot, days: float, folder: Path) -> Iterator[Row]:
    rate, cycles, jitter = snapshot.model.rate, round(days * 86400 / _CYCLE_S), random.Random(1)
    blocks = np.array_split(_cycle(rate), round(_CYCLE_S / BLOCK_S))
    now, fed, errors_s, readings = 0.0, 0, [], []

    def report(item: Event | Checkpoint) -> None:
        if isinstance(item, LiveAiringEvent) and item.event == "ended":
            errors_s.append(abs(item.started_at - _EPOCH - (cycle * _CYCLE_S + _SPOT_AT_S) / (1 + _DRIFT)))

    clock = Clock(lambda: now, lambda: _EPOCH + now)
    channel = Channel("soak", report, ChannelMetrics(Metrics(), "soak"), clock, folder)
    channel.use(snapshot)
    for cycle in range(cycles):
        for number, samples in enumerate(blocks):
            into_s, fed = fed / rate, fed + len(samples)
            now = fed / rate / (1 + _DRIFT) + jitter.uniform(0, _JITTER_S)
            channel.receive(Block(samples.copy(), rate, now, into_s=into_s))
            if number % round(1 / BLOCK_S) == 0:
                channel.wait(now)
        if cycle % max(1, cycles // _READINGS) == 0:
            readings.append(_reading())
    readings.append(_reading())
    channel.close()
    yield Row(f"{days:g} days: airings", f"{len(errors_s)} of {cycles}", "each once", len(errors_s) == cycles)
    yield at_most(f"{days:g} days: worst clock error", [1000 * max(errors_s, default=np.inf)], 100, "{:.0f} ms")
    yield from _growth(f"{days:g} days", readings)


def _reconnects(snapshot: Snapshot, folder: Path) -> Iterator[Row]:
    metrics, inbox = ChannelMetrics(Metrics(), "soak"), queue.SimpleQueue[Delivery]()
    channel = Channel("soak", lambda _: None, metrics, Clock(), folder)
    channel.use(snapshot)
    ends, with_sound, sounded, readings = 0, 0, False, []
    with transmitting(encode(folder / "air.mp3", _cycle(RATE))) as server:
        url = f"{server}/brief"
        sources = [("brief", open_source(url, ChannelConfig("soak", url)))] * _BETWEEN_BACK_OFFS
        reader = Reader(sources, inbox.put, metrics, snapshot.model.rate)
        reader.start()
        try:
            while ends < _RECONNECTS:
                delivery = inbox.get(timeout=60)
                reader.taken()
                if isinstance(delivery, Block):
                    channel.receive(delivery)
                    sounded = True
                elif isinstance(delivery, Disconnected):
                    channel.disconnect(delivery.reason)
                    ends, with_sound, sounded = ends + 1, with_sound + sounded, False
                    if ends % (_RECONNECTS // _READINGS) == 0:
                        readings.append(_reading())
        except queue.Empty:
            raise BenchmarkError(f"The reader stopped after {ends} connections.") from None
        finally:
            reader.stop()
            channel.close()
    yield Row("reconnects that brought sound", f"{with_sound} of {ends}", "all", with_sound == ends)
    # A connection may or may not be open at the moment of a reading.
    yield from _growth("reconnects", readings, spare_descriptors=2)


def _reading() -> Usage:
    gc.collect()
    return usage(os.getpid())


def _growth(what: str, readings: list[Usage], spare_descriptors: int = 0) -> Iterator[Row]:
    settled = readings[len(readings) // 4 :]
    growth = Usage(*(max(column) - column[0] for column in zip(*settled, strict=True)))
    yield at_most(f"{what}: growth of memory", [growth.own_mb], _FLAT_MB, "{:.1f} MB")
    yield at_most(f"{what}: growth of threads", [growth.threads], 0, "{:.0f}")
    yield at_most(f"{what}: growth of descriptors", [growth.descriptors], spare_descriptors, "{:.0f}")
