"""Paces commits."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

_SHORTEST_S = 1.0
_WORK_PER_COMMIT = 8

T = TypeVar("T")


def in_batches(items: Iterable[T]) -> Iterator[list[T]]:
    """What has arrived, about every second; less often if the caller would spend over a ninth of its time on them."""
    batch: list[T] = []
    due = time.monotonic() + _SHORTEST_S
    for item in items:
        batch.append(item)
        if (began := time.monotonic()) >= due:
            yield batch
            batch, now = [], time.monotonic()
            due = now + max(_SHORTEST_S, _WORK_PER_COMMIT * (now - began))
    if batch:
        yield batch
