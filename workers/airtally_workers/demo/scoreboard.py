"""Sets what Airtally reports beside what the station played."""

import statistics
from collections.abc import Sequence

from airtally_workers.demo.programme import Item
from airtally_workers.events import LiveAiringEvent
from airtally_workers.sinks.console import verdicts


class Scoreboard:
    def __init__(self, items: Sequence[Item], on_air_at: float) -> None:
        self.items = items
        self._on_air_at = on_air_at
        self._latest: dict[str, LiveAiringEvent] = {}
        self._delays_s: dict[str, float] = {}

    def record(self, event: LiveAiringEvent) -> None:
        self._latest[event.airing.id] = event
        if event.event == "started":
            self._delays_s[event.airing.id] = event.at - self._on_air_at - self._item_of(event).start_s

    def found(self, item: Item) -> list[LiveAiringEvent]:
        return [event for event in self._latest.values() if event.event != "retracted" and self._item_of(event) is item]

    def is_right(self, item: Item) -> bool:
        found = [(e.event, e.airing.reference, e.airing.complete, e.airing.matched) for e in self.found(item)]
        return found == ([("ended", item.reference, item.complete, item.matched)] if item.reference else [])

    def describe(self, event: LiveAiringEvent) -> str:
        airing = event.airing
        if event.event == "started":
            return f"{airing.reference}: named after {self._delays_s[airing.id]:.1f} s"
        if event.event == "retracted":
            return f"{airing.reference}: retracted"
        start_s, end_s = event.started_at - self._on_air_at, event.ended_at - self._on_air_at
        return ", ".join([f"{airing.reference}: {start_s:.1f}-{end_s:.1f} s", *verdicts(airing)])

    def summary(self) -> str:
        known = [item for item in self.items if item.reference]
        false = sum(len(self.found(item)) for item in self.items if not item.reference)
        text = f"{sum(map(self.is_right, known))} of {len(known)} airings reported correctly, {false} false."
        if self._delays_s:
            text += f" Median time to name one: {statistics.median(self._delays_s.values()):.1f} s."
        return text

    def _item_of(self, event: LiveAiringEvent) -> Item:
        middle_s = (event.started_at + event.ended_at) / 2 - self._on_air_at
        items = [item for item in self.items if item.channel == event.airing.channel]
        return next((item for item in items if middle_s < item.end_s), items[-1])
