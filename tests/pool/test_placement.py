import pytest

from airtally_workers.channel_config import ChannelConfig
from airtally_workers.pool.placement import MEMORY_S, SPARE_GROUPS, Placement


def radio(count):
    return [ChannelConfig(f"r{number}", "http://h/") for number in range(count)]


def homes(placement):
    return {name: group for group in placement.groups for name in group.channels}


def test_channels_are_spread_by_cost_over_no_more_processes_than_they_need():
    placement = Placement(2)
    placement.apply([*radio(3), ChannelConfig("tv", "udp://127.0.0.1:1234")])
    assert [len(group.channels) for group in placement.groups] == [1, 3]
    placement = Placement(8)
    placement.apply(radio(3))
    assert len(placement.groups) == 3


def test_a_reload_moves_no_channel_even_one_that_changed():
    placement = Placement(3)
    placement.apply(radio(9))
    before = homes(placement)
    placement.apply([ChannelConfig("r0", "udp://127.0.0.1:1"), *radio(20)[4:]])
    assert all(before.get(name, group) is group for name, group in homes(placement).items())


def test_rare_failures_move_nothing():
    placement = Placement(1)
    placement.apply(radio(4))
    for day in range(5):
        placement.fail(placement.groups[0], "r1", day * 2 * MEMORY_S)
    assert len(placement.groups) == 1


@pytest.mark.parametrize("culprits", [["r0"], ["r499"], ["r3", "r77", "r300"]])
def test_culprits_that_leave_no_trace_are_found_among_hundreds(culprits):
    placement = Placement(2)
    placement.apply(radio(500))
    for now in range(40):
        for name in culprits:
            placement.fail(homes(placement)[name], None, now)
    placement.apply(radio(600))
    assert sorted([*group.channels] for group in placement.groups if group.isolated) == sorted([n] for n in culprits)
    assert sum(len(group.channels) for group in placement.groups) == len(homes(placement)) == 600


def test_processes_stay_bounded_when_all_of_them_keep_failing():
    placement = Placement(2)
    placement.apply(radio(100))
    for now in range(2000):
        placement.fail(placement.groups[now % len(placement.groups)], None, now)
        assert len(placement.groups) <= 2 + SPARE_GROUPS
    assert len(homes(placement)) == 100
