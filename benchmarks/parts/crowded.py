"""The radio test, with many hours of unrelated audio also catalogued."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import sqlalchemy as sa

from airtally.settings import Settings
from airtally.store.location import locate
from airtally.store.schema import fingerprints, recordings
from benchmarks.bench import Bench
from benchmarks.crowd import crowded_home
from benchmarks.rows import Row, at_most, listed


def measure(bench: Bench) -> Iterator[Row | str]:
    crowd = crowded_home(bench.yardstick.training_corpus() / "music", bench.hours)
    yield from _sizes(crowd)
    drops, rises = [], []
    for seed in bench.seeds:
        test = bench.yardstick.test("audio", seed)
        alone = bench.warmed_up(test) if seed == bench.seeds[0] else bench.catalogued(test)
        crowded = bench.airtally()
        shutil.copytree(crowd, crowded.home, dirs_exist_ok=True)
        crowded.add(test)
        scans = [airtally.scan(test.air()) for airtally in (alone, crowded)]
        f1 = [bench.yardstick.score(test, scan.output)["all"]["f1"] for scan in scans]
        cpu_s = [scan.cpu_s for scan in scans]
        yield f"\nSeed {seed}, crowded\n{bench.yardstick.table(test, scans[1].output)}\n"
        yield Row(f"mean F1 alone and crowded, seed {seed}", listed(f1, "{:.3f}"))
        yield Row(f"CPU for scan alone and crowded, seed {seed}", listed(cpu_s, "{:.1f} s"))
        drops.append(f1[0] - f1[1])
        rises.append(cpu_s[1] / cpu_s[0] - 1)
    yield at_most(f"fall in mean F1 with {bench.hours:g} h more", drops, 0.02)
    yield at_most(f"rise in CPU with {bench.hours:g} h more", rises, 0.5, "{:.0%}")


def _sizes(home: Path) -> Iterator[Row]:
    """Aliases share a recording, so a mix that was taken for another adds no hours."""
    engine = sa.create_engine(f"sqlite:///{locate(Settings(home=home))}", poolclass=sa.NullPool)
    totals = sa.func.count(), sa.func.sum(recordings.c.duration_s), sa.func.sum(sa.func.length(fingerprints.c.data))
    with engine.connect() as connection:
        count, seconds, code_bytes = connection.execute(sa.select(*totals).join_from(recordings, fingerprints)).one()
    hours = seconds / 3600
    table_bytes = sum(path.stat().st_size for path in (home / "table").rglob("*") if path.is_file())
    yield Row("unrelated audio", f"{hours:.1f} h in {count} references")
    yield Row("table, with its copy of the codes", f"{table_bytes / hours / 1e6:.2f} MB an hour")
    yield Row("codes in the database", f"{code_bytes / hours / 1e6:.2f} MB an hour")
