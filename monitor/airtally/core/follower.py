"""Keeps the trails that are being followed, and decides which seeds deserve a new one.

In a reference that repeats itself a seed may fall on any repetition. So the reference's own start is tried as
well, in two places: where a first trail begins part-way in, and where a whole play has just ended.
"""

from collections.abc import Callable

from airtally.core.air import RecentAir
from airtally.core.model import Model
from airtally.core.segment import Entry
from airtally.core.trail import Trail
from airtally.core.verify import Seed

_SAME_DIAGONAL_S = 0.13
_BETTER_BY = 1.25
_AD_SIGNIFICANCE = 7.0
"""Only tracks are looked for under other sound, so an ad needs a better seed."""
_OPENING_S, _OPENING_SIGNIFICANCE = 1.5, 10.0


class Follower:
    def __init__(self, model: Model, air: RecentAir) -> None:
        self._model, self._air = model, air
        self._tolerance, self._opening = (
            model.slices_in(_SAME_DIAGONAL_S),
            model.slices_in(_OPENING_S + 0.5 * (model.medium == "video")),
        )
        self._pictures = model.medium == "video"
        self._sure = _AD_SIGNIFICANCE if self._pictures else _OPENING_SIGNIFICANCE
        self.trails: list[Trail] = []
        self._hunches: list[tuple[int, Trail]] = []

    def advance(self, stop: int) -> None:
        """Follows every trail up to slice `stop`."""
        for trail in self.trails:
            trail.advance(self._air, stop)
        if self._hunches:
            for at, trail in self._hunches:
                if at + self._opening <= stop:
                    self._try_start(trail, at, stop)
            self._hunches = [hunch for hunch in self._hunches if hunch[0] + self._opening > stop]

    def reap(self) -> list[Trail]:
        """Takes out the trails that have ended."""
        ended = [trail for trail in self.trails if not trail.alive]
        if ended:
            self.trails = [trail for trail in self.trails if trail.alive]
            self._hunches += [(t.slice_after, t) for t in ended if t.tail <= 1 and t.head >= len(t.path) - 2]
        return ended

    def sow(self, seed: Seed) -> None:
        model = self._model
        kin = [trail for trail in self.trails if trail.entry.serial == seed.serial]
        start_s = (seed.at - seed.span) * model.hop_s + model.slice_s / 2
        for trail in kin:
            if (self._pictures or trail.view == seed.view) and abs(
                trail.slice_at(seed.index) - seed.at
            ) <= self._tolerance:
                return
            if trail.evidence(start_s) * _BETTER_BY >= seed.evidence:
                return
        entry = kin[0].entry if kin else seed.segment.entry(seed.row)
        if entry.reference.kind == "ad" and seed.significance < _AD_SIGNIFICANCE:
            return
        trail = Trail(model, entry, seed.view, seed.index, seed.at, self._air, seed.stop)
        self.trails.append(trail)
        # Pictures that hardly move repeat themselves from one slice to the next.
        part_way = self._pictures or trail.tail * trail.stride > self._opening / 2
        if part_way and all(t.significance < self._sure for t in kin):
            self._hunches.append((trail.slice_at(trail.tail), trail))

    def accompany(self, lead: Trail, entry_of: Callable[[int], Entry | None], stop: int) -> None:
        """Looks for the pictures that go with a trail of sound. This is how a still comes to count."""
        model, serial = self._model, lead.entry.serial
        if any(trail.entry.serial == serial for trail in self.trails) or not (entry := entry_of(serial)):
            return
        lead_s = lead.end_s - lead.head * lead.stride * lead.model.hop_s - lead.model.slice_s / 2
        zero = round(lead_s / model.hop_s)
        if 0 <= stop - 1 - zero < len(entry.fingerprint.records):
            self.trails.append(Trail(model, entry, 0, stop - 1 - zero, stop - 1, self._air, stop))

    def _try_start(self, like: Trail, at: int, stop: int) -> None:
        if like.significance < self._sure:
            return
        starts = [trail.slice_at(0) for trail in self.trails if trail.entry.serial == like.entry.serial]
        if at >= stop - self._air.kept and (self._pictures or all(abs(one - at) > self._opening / 2 for one in starts)):
            trail = Trail(self._model, like.entry, like.view, 0, at, self._air, stop, loosely=True)
            if trail.significance >= self._sure and trail.origin not in starts:
                self.trails.append(trail)
