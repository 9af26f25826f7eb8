"""How soon `airtally watch` names an airing, by the wall clock.

    python -m benchmarks.latency TEST/air/clean.mp3 TEST/truth.csv --home HOME

The recording is cut between airings into channels, which are all served at once in real time on loopback.
HOME must hold the catalogue of the recording's references.
"""

import argparse
import bisect
import csv
import json
import math
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import av

from airtally_workers.demo.station import Recording, Station
from benchmarks.command import PROGRAM, Airtally
from benchmarks.processes import BenchmarkError

_LEAD_IN_S = 3.0
_CONNECT_S = 120.0


@dataclass(frozen=True)
class Latency:
    """An airing that was never announced counts as infinitely late."""

    median_s: float
    p95_s: float
    retracted_share: float
    """Of `started` events."""
    airings: int
    missed: int
    channels: int


@dataclass(frozen=True)
class _Truth:
    reference: str
    start_s: float
    end_s: float


def measure_latency(recording: Path, truth: Path, home: Path, seconds: float = 180.0) -> Latency:
    """Takes about `seconds`. `recording` is an MP3, whose stem is its channel in `truth`."""
    with truth.open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["channel"] == recording.stem]
    airings = [_Truth(row["reference"], float(row["start"]), float(row["end"])) for row in rows]
    if not airings:
        raise ValueError(f"{truth} lists no airing on the channel {recording.stem!r}.")
    with av.open(recording) as container:
        stream = container.streams.audio[0]
        # A file's decoder drops the encoder's delay; a stream's cannot, so everything is heard that much later.
        delay_s = float((stream.start_time or 0) * (stream.time_base or 0))
        whole = Recording.from_packets(container.demux(stream))

    parts, offsets_s = {}, {}
    for number, (first, stop) in enumerate(pairwise(_cuts(whole, airings, seconds))):
        name, offset_s = f"part{number}", whole.ends_s[first - 1] if first else 0.0
        parts[name] = Recording(whole.frames[first:stop], [end_s - offset_s for end_s in whole.ends_s[first:stop]])
        offsets_s[name] = offset_s - delay_s

    on_air_at, lines = _watch(parts, home)
    ended = {event["id"]: event for _, event in lines if event["event"] == "ended"}
    started = [(read_at, event) for read_at, event in lines if event["event"] == "started"]
    delays_s = dict.fromkeys(airings, math.inf)
    for read_at, event in started:
        if final := ended.get(event["id"]):
            zero_at = on_air_at - offsets_s[event["channel"]]
            times = [datetime.fromisoformat(final[name]).timestamp() for name in ("started_at", "ended_at")]
            for airing in airings:
                named = airing.reference in (final["reference"], *final.get("aliases", ()))
                if named and airing.start_s <= statistics.mean(times) - zero_at <= airing.end_s:
                    delays_s[airing] = min(delays_s[airing], read_at - zero_at - airing.start_s)
    ordered = sorted(delays_s.values())
    return Latency(
        median_s=statistics.median(ordered),
        p95_s=ordered[math.ceil(0.95 * len(ordered)) - 1],
        retracted_share=sum(event["event"] == "retracted" for _, event in lines) / max(1, len(started)),
        airings=len(airings),
        missed=ordered.count(math.inf),
        channels=len(parts),
    )


def _cuts(whole: Recording, airings: list[_Truth], seconds: float) -> list[int]:
    """Frame numbers, each in a pause a little before an airing, and where possible at most `seconds` apart."""
    leads_s = sorted(airing.start_s - _LEAD_IN_S for airing in airings)
    pauses_s = [at for at in leads_s if at > 0 and not any(a.start_s <= at <= a.end_s + 1 for a in airings)]
    cuts_s = [0.0]
    for at_s, next_s in pairwise([*pauses_s, whole.seconds]):
        if next_s - cuts_s[-1] > seconds:
            cuts_s.append(at_s)
    return [*(bisect.bisect(whole.ends_s, at_s) for at_s in cuts_s), len(whole.frames)]


def _watch(parts: dict[str, Recording], home: Path) -> tuple[float, list[tuple[float, dict[str, Any]]]]:
    """When the recordings began, and each event with the time at which its line was read."""
    with Station(parts) as station, ThreadPoolExecutor(1) as pool:
        command = [str(PROGRAM), "watch", "--json", *(f"{n}={station.url(n)}" for n in parts)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=Airtally(home).environment) as process:
            reading = pool.submit(lambda: [(time.time(), json.loads(line)) for line in process.stdout or ()])
            try:
                if not station.wait_for_listeners(len(parts), _CONNECT_S):
                    raise BenchmarkError("airtally watch did not connect.")
                on_air_at = station.go_on_air()
                time.sleep(max(part.seconds for part in parts.values()) + 1)
            finally:
                process.terminate()
            lines = reading.result()
    if process.returncode:
        raise BenchmarkError(f"airtally watch ended with status {process.returncode}.")
    return on_air_at, lines


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("recording", type=Path)
    parser.add_argument("truth", type=Path)
    parser.add_argument("--home", type=Path, required=True)
    parser.add_argument("--seconds", type=float, default=180.0, help="about how long each channel plays")
    print(json.dumps(asdict(measure_latency(**vars(parser.parse_args())))))
