"""Keeps the trails that are being followed, and decides which seeds deserve a new one."""

from airtally.core.air import RecentAir
from airtally.core.model import Model
from airtally.core.trail import Trail
from airtally.core.verify import Seed

_SAME_DIAGONAL_S = 0.13
_BETTER_BY = 1.25
_AD_SIGNIFICANCE = 7.0
"""Only tracks are looked for under other sound, so an ad needs a better seed."""


class Follower:
    def __init__(self, model: Model, air: RecentAir) -> None:
        self._model, self._air = model, air
        self._tolerance = model.slices_in(_SAME_DIAGONAL_S)
        self.trails: list[Trail] = []

    def advance(self, stop: int) -> None:
        for trail in self.trails:
            trail.advance(self._air, stop)

    def reap(self) -> list[Trail]:
        """Takes out the trails that have ended."""
        ended = [trail for trail in self.trails if not trail.alive]
        if ended:
            self.trails = [trail for trail in self.trails if trail.alive]
        return ended

    def sow(self, seed: Seed) -> None:
        model = self._model
        kin = [trail for trail in self.trails if trail.entry.serial == seed.serial]
        start_s = (seed.at - seed.span) * model.hop_s + model.slice_s / 2
        for trail in kin:
            if trail.view == seed.view and abs(trail.slice_at(seed.index) - seed.at) <= self._tolerance:
                return
            if trail.evidence(start_s) * _BETTER_BY >= seed.evidence:
                return
        entry = kin[0].entry if kin else seed.segment.entry(seed.row)
        if entry.reference.kind == "ad" and seed.significance < _AD_SIGNIFICANCE:
            return
        trail = Trail(model, entry, seed.view, seed.index, seed.at, self._air, seed.stop)
        self.trails.append(trail)
        # In a reference that repeats itself the seed may have fallen on any repetition. The first is the likeliest.
        opening = trail.slice_at(trail.tail)
        if not kin and trail.tail * trail.stride * model.hop_s > 1:
            from_start = Trail(model, entry, seed.view, 0, opening, self._air, seed.stop, loosely=True)
            if from_start.evidence() * _BETTER_BY >= trail.evidence():
                self.trails.append(from_start)
