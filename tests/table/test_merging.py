import pytest

from airtally.table.merging import MergePolicy

RECORDS_PER_HOUR = 28_125


def grow(steps):
    """Yields the segments' sizes and the records written so far, after each addition."""
    policy, sizes, written = MergePolicy(), [], 0
    for new in steps:
        chosen = policy.absorbed(sizes, new)
        while new or chosen:
            merged = new + sum(sizes[index] for index in chosen)
            sizes = [size for index, size in enumerate(sizes) if index not in chosen] + [merged]
            written += merged
            new, chosen = 0, policy.overdue(sizes, [0] * len(sizes))
        yield sizes, written


def test_thirty_hours_are_one_segment():
    assert all(len(sizes) == 1 for sizes, _ in grow([RECORDS_PER_HOUR // 120] * 3600))


@pytest.mark.parametrize("hours_per_step", [1, 7, 100])
def test_ten_thousand_hours_are_few_segments_and_not_rewritten_quadratically(hours_per_step):
    history = list(grow([hours_per_step * RECORDS_PER_HOUR] * (10_000 // hours_per_step)))
    sizes, written = history[-1]
    assert max(len(sizes) for sizes, _ in history) <= 4
    assert max(sizes) <= MergePolicy().largest
    assert written < 40 * sum(sizes)


def test_a_segment_is_rewritten_once_much_of_it_is_dead():
    assert MergePolicy().overdue([90_000_000, 100], [10_000_000, 0]) == []
    assert MergePolicy().overdue([60_000_000, 100], [40_000_000, 0]) == [0]
