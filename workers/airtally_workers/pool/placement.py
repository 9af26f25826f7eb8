"""Which channels share a process. Data in, data out: no process is touched here.

A move costs a channel a reconnection, so it stays where it was put unless its group keeps failing. Most crashes
happen in a decoder's thread and name no culprit; such a group is halved at each failure until one channel is left.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from airtally_workers.channel_config import ChannelConfig

SPARE_GROUPS = 8
"""Beyond the usual number. It bounds memory when every process fails, whatever it runs."""
MEMORY_S = 24 * 3600.0
"""Failures further apart than this are taken for chance."""


def cost(channel: ChannelConfig) -> int:
    """A rough guess, in radio streams. Feeds that may carry pictures bring more bytes to take apart."""
    if channel.url.startswith(("udp:", "rtp:", "rtsp", "rtmp")):
        return 3
    return 2 if ".m3u8" in channel.url else 1


@dataclass(eq=False)
class Group:
    """The channels of one process. `isolated` means that its one channel is known to do harm."""

    channels: dict[str, ChannelConfig] = field(default_factory=dict)
    failed_at: float = -math.inf
    isolated: bool = False

    @property
    def cost(self) -> int:
        return sum(map(cost, self.channels.values()))


class Placement:
    def __init__(self, processes: int) -> None:
        self.groups: list[Group] = []
        self._processes = processes

    def apply(self, channels: Sequence[ChannelConfig]) -> None:
        new = {channel.name: channel for channel in channels}
        for group in self.groups:
            group.channels = {name: new.pop(name) for name in group.channels if name in new}
        self.groups = [group for group in self.groups if group.channels or (new and not group.isolated)]
        for channel in sorted(new.values(), key=cost, reverse=True):
            shared = self._shared()
            if len(shared) < self._processes and all(group.channels for group in shared):
                self.groups.append(Group({channel.name: channel}))
            else:
                min(shared, key=lambda group: group.cost).channels[channel.name] = channel
        self.groups = [group for group in self.groups if group.channels]

    def fail(self, group: Group, suspect: str | None, now: float) -> None:
        """The group's process crashed or hung, at work on `suspect` if that is known."""
        again, group.failed_at = now - group.failed_at < MEMORY_S, now
        if not again:
            return
        if len(group.channels) == 1:
            group.isolated = True
        elif self._make_room(group):
            if suspect in group.channels:
                self._split(group, [suspect]).isolated = True
            else:
                self._split(group, list(group.channels)[1::2])

    def _shared(self) -> list[Group]:
        return [group for group in self.groups if not group.isolated]

    def _split(self, group: Group, names: Iterable[str]) -> Group:
        self.groups.append(Group({name: group.channels.pop(name) for name in names}, group.failed_at))
        return self.groups[-1]

    def _make_room(self, failing: Group) -> bool:
        """At the limit, joins the two groups that have gone longest without a failure."""
        if len(self.groups) < self._processes + SPARE_GROUPS:
            return True
        others = [group for group in self._shared() if group is not failing]
        calmest = sorted(others, key=lambda group: group.failed_at)[:2]
        if len(calmest) < 2:
            return False
        smaller, larger = sorted(calmest, key=lambda group: group.cost)
        larger.channels |= smaller.channels
        self.groups.remove(smaller)
        return True
