"""How soon `watch` names a clean airing, in real time."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.latency import measure_latency
from benchmarks.rows import Row, at_most


def measure(bench: Bench) -> Iterator[Row]:
    test = bench.yardstick.test("audio", bench.seeds[0])
    (clean,) = test.air("clean")
    airtally = bench.catalogued(test)
    airtally.scan([clean])  # Compiles the matcher, which would otherwise happen on air.
    latency = measure_latency(clean, test.truth, airtally.home)
    yield Row("airings", f"{latency.airings} on {latency.channels} channels, {latency.missed} never announced")
    yield at_most("delay of the started event, median", [latency.median_s], 2, "{:.2f} s")
    yield Row("delay of the started event, 95th percentile", f"{latency.p95_s:.2f} s")
    yield at_most("started events retracted", [latency.retracted_share], 0.01, "{:.1%}")
