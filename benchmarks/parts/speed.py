"""CPU time on the radio test, decoding included, beside Olaf with ffmpeg."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.olaf import Olaf
from benchmarks.rows import Row, at_most
from benchmarks.yardstick import duration_s


def measure(bench: Bench) -> Iterator[Row]:
    test = bench.yardstick.test("audio", bench.seeds[0])
    bench.warmed_up(test)
    airtally = bench.airtally()
    olaf = Olaf(bench.olaf, bench.folder()) if bench.olaf else None

    references_h = sum(map(duration_s, test.references())) / 3600
    yield Row(f"CPU for add of {references_h:.1f} h", f"{airtally.add(test):.1f} s")
    if olaf:
        yield Row("CPU for Olaf's store", str(olaf.store(test.references())))

    air_h = sum(map(duration_s, test.air())) / 3600
    scan = airtally.scan(test.air())
    yield Row(f"CPU for scan of {air_h:.1f} h", f"{scan.cpu_s:.1f} s ({scan.wall_s:.1f} s of wall time)")
    comparison = "CPU for scan, against Olaf's"
    if olaf:
        query = olaf.query(test.air())
        yield Row("CPU for Olaf's query", str(query))
        yield at_most(comparison, [scan.cpu_s], query.cpu_s, "{:.1f} s")
    else:
        yield Row(comparison, "not measured: give --olaf", "at most Olaf's")
