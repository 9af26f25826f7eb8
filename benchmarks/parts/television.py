"""Accuracy on the television test."""

import math
from collections.abc import Iterator

from benchmarks.accuracy import completeness
from benchmarks.bench import Bench
from benchmarks.rows import Row, at_least, at_most
from benchmarks.yardstick import Scores


def measure(bench: Bench) -> Iterator[Row | str]:
    tests, scores = [], []
    for seed in bench.seeds:
        test = bench.yardstick.test("video", seed)
        scan = bench.catalogued(test).scan(test.air())
        yield f"\nSeed {seed}\n{bench.yardstick.table(test, scan.output)}\n"
        tests.append(test)
        scores.append(bench.yardstick.score(test, scan.output))
    yield at_least("mean F1", [score["all"]["f1"] for score in scores], 0.98)
    yield at_least("F1 in the worst condition", [min(_by_condition(score, "f1")) for score in scores], 0.93)
    yield at_most("false airings on nothing", [score["nothing"]["false"] for score in scores], 0, "{}")
    errors = [max(_by_condition(score, "ad_start_p95")) for score in scores]
    yield at_most("error of a start, worst 95th percentile", errors, 0.12, "{:.3f} s")
    yield from completeness(tests, scores)


def _by_condition(score: Scores, name: str) -> list[float]:
    """A condition in which nothing was found has no error to measure, and counts as infinitely wrong."""
    rows = [row for condition, row in score.items() if condition != "all" and row["aired"]]
    return [math.inf if row[name] is None else row[name] for row in rows]
