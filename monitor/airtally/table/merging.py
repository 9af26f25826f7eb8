"""Which segments to merge. Sizes are counts of records.

Each segment costs the matcher a full set of look-ups, so merging is eager: everything small is one segment, and
each larger one is over `ratio` times the next. A record is so rewritten O(log n) times as the catalogue grows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from airtally.core.segment import MAX_RECORDS


@dataclass(frozen=True)
class MergePolicy:
    small: int = 1 << 20
    """About 35 hours of sound: quick enough to rebuild for every addition."""
    ratio: int = 8
    largest: int = MAX_RECORDS
    dead_share: float = 0.25
    """A segment is rewritten once more than this share of it was removed."""

    def absorbed(self, sizes: Sequence[int], new: int) -> list[int]:
        """The segments that can be rebuilt together with `new` records without delaying their publication."""
        chosen = []
        for index in _ascending(sizes):
            new += sizes[index]
            if new > self.small:
                break
            chosen.append(index)
        return chosen

    def overdue(self, sizes: Sequence[int], dead: Sequence[int]) -> list[int]:
        """The segments to rewrite as one next; none when the table is in shape. `sizes` leaves out the `dead`."""
        order = _ascending(sizes)
        count = total = 0
        for place, index in enumerate(order):
            smaller, total = total, total + sizes[index]
            if total > self.largest:
                break
            if place and (total <= self.small or sizes[index] <= self.ratio * smaller):
                count = place + 1
        wasteful = [index for index in order if dead[index] > self.dead_share * (sizes[index] + dead[index])]
        return order[:count] or wasteful[:1]

    def split(self, sizes: dict[int, int]) -> Iterator[list[int]]:
        """The serials in `sizes`, in order, in as few runs as each fit a segment."""
        run: list[int] = []
        total = 0
        for serial in sorted(sizes):
            if run and total + sizes[serial] > self.largest:
                yield run
                run, total = [], 0
            run.append(serial)
            total += sizes[serial]
        if run:
            yield run


def _ascending(sizes: Sequence[int]) -> list[int]:
    return sorted(range(len(sizes)), key=sizes.__getitem__)
