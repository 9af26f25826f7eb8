import pytest

from airtally_workers.channel_config import ChannelConfig
from airtally_workers.pool.placement import MEMORY_S, SETTLE_S, SPARE_GROUPS, Placement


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


def test_television_outweighs_many_radio_channels_unless_it_is_sound_only():
    for sound_only, sizes in ((False, [1, 21]), (True, [11, 11])):
        placement = Placement(2)
        placement.apply([*radio(21), ChannelConfig("tv", "http://h/tv.ts?key=1", sound_only=sound_only)])
        assert [len(group.channels) for group in placement.groups] == sizes


def test_channels_that_turn_out_to_be_television_are_spread_once_all_have_reported():
    placement = Placement(2)
    placement.apply(radio(8))
    before, television = homes(placement), list(placement.groups[0].channels)
    placement.learn({name: name in television for name in before}, 0)
    placement.settle(SETTLE_S - 1)
    assert homes(placement) == before
    placement.settle(SETTLE_S)
    after = homes(placement)
    assert [sum(name in group.channels for name in television) for group in placement.groups] == [2, 2]
    assert all(after[name] is group for name, group in before.items() if name not in television)
