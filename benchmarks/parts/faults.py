"""How soon a channel is live again after each fault. These are the rigs of tests/faults."""

import importlib
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.rows import Row, at_most


def measure(bench: Bench) -> Iterator[Row]:
    sys.path.append(str(Path(__file__).parents[2] / "tests"))
    target_s = importlib.import_module("faults.outcome").RECOVERY_S
    problems = []
    for name, outcome in importlib.import_module("faults.suite").run(bench.folder()).items():
        yield at_most(f"recovery: {name.replace('_', ' ')}", [outcome.recovery_s], target_s, "{:.1f} s")
        problems += [f"{name}: {problem}" for problem in outcome.wrong_airings() + outcome.wrong_outages()]
    yield Row("wrong airings or outages", "; ".join(problems) or "none", "none", met=not problems)
