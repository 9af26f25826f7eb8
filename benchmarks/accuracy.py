"""The targets that radio and television share."""

from collections.abc import Iterator

from benchmarks.rows import Row, at_most
from benchmarks.yardstick import Scores, Test


def completeness(tests: list[Test], scores: list[Scores]) -> Iterator[Row]:
    yield at_most("cut spots called whole", [score["all"]["cut_called_whole"] for score in scores], 0, "{}")
    whole = [sum(row["kind"] == "ad" and row["complete"] == "1" for row in test.aired()) for test in tests]
    shares = [score["all"]["whole_called_cut"] / count for score, count in zip(scores, whole, strict=True)]
    yield at_most("whole spots called cut", shares, 0.01, "{:.2%}")
