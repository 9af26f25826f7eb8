"""Live 128 kb/s stereo MP3 channels in real time, with all of `watch` held to one core.

The air is a stretch of each of the radio test's recordings, and each channel begins elsewhere in it. Needs Linux.
"""

import os
import subprocess
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.bench import Bench
from benchmarks.command import PROGRAM, Airtally
from benchmarks.processes import BenchmarkError
from benchmarks.rows import Row, at_least, at_most
from benchmarks.transmitter import RATE, encode, transmitting
from benchmarks.usage import children, usage

_AIR_S = 900
_START_S, _SETTLE_S, _MEASURE_S = 300, 35, 60
"""A channel's memory of recent air is full after half a minute."""


@dataclass(frozen=True)
class _Load:
    seconds: float
    cpu_s: float
    memory_mb: float
    counted: Counter[str]


def measure(bench: Bench) -> Iterator[Row]:
    test, count = bench.yardstick.test("audio", bench.seeds[0]), bench.channels
    airtally, recordings = bench.catalogued(test), test.air()
    air = np.concatenate([_opening(path, _AIR_S / len(recordings)) for path in recordings])
    with transmitting(encode(bench.folder() / "air.mp3", air)) as url:
        one = _watch(airtally, url, 1, bench.folder(), 5, 1)
        load = _watch(airtally, url, count, bench.folder(), _SETTLE_S, _MEASURE_S)
    heard_s, counted = load.counted["audio_seconds_total"], load.counted
    yield Row(
        "load", f"{count} channels, {load.cpu_s / load.seconds:.0%} of the core, {counted['airings_total']:.0f} airings"
    )
    yield at_least("share of the air that was matched", [heard_s / count / load.seconds], 0.98, "{:.1%}")
    yield at_most("audio dropped", [counted["dropped_audio_seconds_total"]], 0, "{:.1f} s")
    yield at_least("channels per core, by CPU time", [heard_s / load.cpu_s], 250, "{:.0f}")
    yield at_most("memory for each further channel", [(load.memory_mb - one.memory_mb) / (count - 1)], 5, "{:.2f} MB")
    yield Row("memory in all", f"{load.memory_mb:.0f} MB ({one.memory_mb:.0f} MB with one channel)")
    buckets = sorted((float(name[3:]), value) for name, value in counted.items() if name.startswith("le "))
    p99_s = next(bound_s for bound_s, value in buckets if value >= 0.99 * buckets[-1][1])
    yield at_most("processing lag, 99th percentile (bucket's top)", [1000 * p99_s], 500, "{:.0f} ms")


def _opening(path: Path, seconds: float) -> np.ndarray:
    resampler, parts = av.AudioResampler("flt", "mono", RATE), []
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            if frame.time > seconds:
                break
            parts += [part.to_ndarray()[0] for part in resampler.resample(frame)]
    return np.concatenate(parts)


def _watch(airtally: Airtally, url: str, count: int, folder: Path, settle_s: float, measure_s: float) -> _Load:
    config, log = folder / "channels.toml", folder / "log"
    config.write_text("".join(f'[channels.c{n}]\nurl = "{url}/live/{n * _AIR_S / count}"\n' for n in range(count)))
    command = ["taskset", "-c", str(max(os.sched_getaffinity(0))), PROGRAM, "watch", "--json", "--port", "0"]
    with log.open("w") as errors:
        process = subprocess.Popen(
            [*command, "--config", config], stdout=subprocess.DEVNULL, stderr=errors, env=airtally.environment
        )
    try:
        deadline = time.monotonic() + _START_S
        while _scrape(log)["live"] < count:
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"Not every channel came to be live.\n{log.read_text()[-2000:]}")
            time.sleep(1)
        time.sleep(settle_s)
        tree = [process.pid, *children(process.pid)]
        before, used, began_at = _scrape(log), usage(*tree), time.monotonic()
        time.sleep(measure_s)
        after = _scrape(log)
        if after["worker_failures_total"]:
            raise BenchmarkError(f"A worker failed.\n{log.read_text()[-2000:]}")
        after.subtract(before)
        now = usage(*tree)
        return _Load(time.monotonic() - began_at, now.cpu_s - used.cpu_s, now.memory_mb, after)
    finally:
        process.terminate()
        process.wait()


def _scrape(log: Path) -> Counter[str]:
    """Each metric summed over its labels; also `live`, and `le BOUND` for the lag's buckets."""
    totals = Counter[str]()
    for url in [line.split()[-1] for line in log.read_text().splitlines() if line.startswith("Metrics: ")]:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as response:
            families = list(text_string_to_metric_families(response.read().decode()))
        for sample in (sample for family in families for sample in family.samples):
            name = sample.name.removeprefix("airtally_")
            if name == "processing_lag_seconds_bucket":
                name = f"le {sample.labels['le']}"
            totals[sample.labels.get("state", name)] += sample.value
    return totals
