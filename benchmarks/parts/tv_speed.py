"""CPU time for television, decoding and start-up included, beside Meta's vPDQ; and awkward containers."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.broadcast import FULL_HD, HD, SD, record
from benchmarks.command import PROGRAM, Airtally, records
from benchmarks.processes import run
from benchmarks.rows import Row, at_least, at_most
from benchmarks.transmitter import transmitting
from benchmarks.watching import watch
from benchmarks.yardstick import duration_s

_HASH = "import sys, vpdq; assert vpdq.computeHash(sys.argv[1], seconds_per_hash=1, thread_count=1)"
_CHANNELS, _SETTLE_S, _MEASURE_S = 5, 5, 15
_PATIENCE_S = 60


def measure(bench: Bench) -> Iterator[Row]:
    test = bench.yardstick.test("video", bench.seeds[0])
    airtally = bench.catalogued(test)
    made = {form: record(form, *test.air("clean"), bench.folder()) for form in (HD, FULL_HD, SD)}
    # So that both tracks are followed all the time, which costs more than air in which nothing is found.
    airtally.run("add", made[HD][1])
    airtally.scan([made[SD][1]])
    for form, (recording, _) in made.items():
        scan, minutes = airtally.scan([recording]), duration_s(recording) / 60
        figure = f"{scan.cpu_s / minutes:.2f} s a minute, over {minutes:.0f} min with {len(records(scan))} airings"
        yield Row(f"CPU to scan {form.name}", figure)
        if form is HD:
            yield from _against_vpdq(bench.vpdq, recording, scan.cpu_s)
    yield from _live(airtally, made[HD][0], bench.folder())
    yield _containers(airtally, bench.containers)


def _against_vpdq(python: Path | None, recording: Path, cpu_s: float) -> Iterator[Row]:
    comparison = "CPU to scan it, as a share of vPDQ's"
    if python is None:
        yield Row(comparison, "not measured: give --vpdq", "at most 50%")
        return
    hashing_s = run(python, "-c", _HASH, recording).cpu_s
    yield Row("CPU for vPDQ to hash it, a frame a second", f"{60 * hashing_s / duration_s(recording):.2f} s a minute")
    yield at_most(comparison, [cpu_s / hashing_s], 0.5, "{:.0%}")


def _live(airtally: Airtally, recording: Path, folder: Path) -> Iterator[Row]:
    with transmitting(recording, HD.bytes_a_second) as url:
        load = watch(airtally, [f"{url}/live/{7 * n}" for n in range(_CHANNELS)], folder, _SETTLE_S, _MEASURE_S)
    heard_s = load.counted["audio_seconds_total"]
    yield at_least(f"share matched of {_CHANNELS} live channels", [heard_s / _CHANNELS / load.seconds], 0.95, "{:.1%}")
    yield Row("live 720p channels per core, by CPU time", f"{heard_s / load.cpu_s:.0f}")


def _containers(airtally: Airtally, folder: Path) -> Row:
    """A file may be refused, as long as that is said in words."""
    what, target = "awkward containers", "no crash and no hang"
    files = sorted(path for path in folder.rglob("*") if path.suffix in (".ts", ".m3u8"))
    if not files:
        return Row(what, f"not measured: there are none in {folder}", target)
    command = [PROGRAM, "scan", "--json", *files]
    try:
        done = subprocess.run(
            command, env=airtally.environment, capture_output=True, text=True, timeout=_PATIENCE_S, check=False
        )
    except subprocess.TimeoutExpired:
        return Row(what, f"still running after {_PATIENCE_S} s", target, met=False)
    refusals = done.stderr.splitlines()
    crashed = done.returncode not in (0, 1) or any(sign in done.stderr for sign in ("Traceback", "was not scanned"))
    figure = "\n        ".join([f"{len(files)} files, {len(refusals)} refused", *refusals])
    return Row(what, figure, target, not crashed)
