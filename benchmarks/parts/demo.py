"""How long `demo` takes from start to exit."""

from collections.abc import Iterator

from benchmarks.bench import Bench
from benchmarks.rows import Row, at_most


def measure(bench: Bench) -> Iterator[Row]:
    airtally = bench.airtally(NUMBA_CACHE_DIR=str(bench.folder()))
    yield at_most("wall time of a first demo, which compiles", [airtally.run("demo").wall_s], 30, "{:.1f} s")
    yield Row("wall time of a second demo", f"{airtally.run('demo').wall_s:.1f} s")
