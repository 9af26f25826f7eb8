"""One channel, from samples to events: features -> codes -> probe -> verify -> track.

Everything is decided in ticks of about half a second, so the events do not depend on how the samples are cut
into blocks. A stretch that was not heard is fed in as silence, and remembered as blind.
"""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from airtally.core.air import RecentAir
from airtally.core.airing import AiringEvent
from airtally.core.blind import Blind
from airtally.core.follower import Follower
from airtally.core.probe import Reach, join_probes, look_up, make_probes
from airtally.core.segment import Snapshot
from airtally.core.slicer import Slicer, Slices
from airtally.core.tracker import Tracker
from airtally.core.verify import Seed, verify
from airtally.core.views import SpeedViews
from airtally.errors import ModelError, TableUnavailableError

STAGES = ("features", "codes", "probe", "verify", "track")
_TICK_S = 0.5
_RECENT_S = 32.0
"""How far back a trail can be followed from its first seed."""
_SETTLED_S = 60.0
"""After this much silence every airing has been decided, and the rest of an outage need not be fed in."""


@dataclass
class Stats:
    """Totals since the pipeline began."""

    lookups: int = 0
    seconds: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))


class Pipeline:
    """Airing ids derive from `namespace` and `channel`. `timer` gives the seconds in which stages are measured."""

    def __init__(
        self, snapshot: Snapshot, channel: str, namespace: str = "", timer: Callable[[], float] | None = None
    ) -> None:
        model = self._model = snapshot.model
        self._tick = model.slices_in(_TICK_S)
        self._slicer, self._views = Slicer(model, self._tick), SpeedViews(model)
        self._air = RecentAir(self._views.count, model.slices_in(_RECENT_S))
        self._blind = Blind()
        self._follower, self._tracker = Follower(model, self._air), Tracker(model, channel, namespace, self._blind)
        self._timer, self._lap_started = timer or float, 0.0
        self._samples = self._unheard_samples = 0
        self._events: list[AiringEvent] = []
        self.stats = Stats()
        self.use(snapshot)

    def use(self, snapshot: Snapshot) -> None:
        """Matches against another state of the table from now on. Airings that are open are seen to their end."""
        if snapshot.model.id != self._model.id:
            raise ModelError("The table now holds another model's codes, so the channel must be started afresh.")
        self._snapshot, self._reach = snapshot, Reach.of(snapshot)

    @property
    def position_s(self) -> float:
        return self._samples / self._model.rate

    @property
    def samples_due(self) -> int:
        """How many more samples complete the next tick."""
        return self._slicer.samples_due

    def feed(self, samples: NDArray[np.float32]) -> list[AiringEvent]:
        """Mono samples at the model's rate.

        On `TableUnavailableError` the air that could not be looked up counts as unheard, the pipeline stays
        usable, and any events come with the next call.
        """
        if self._unheard_samples and len(samples):
            self._blind.end(self.position_s)
            self._unheard_samples = 0
        self._take(samples)
        return self._drain()

    def skip(self, seconds: float) -> list[AiringEvent]:
        """Moves on over a stretch that was not heard."""
        count, rate = round(seconds * self._model.rate), self._model.rate
        if count <= 0:
            return self._drain()
        self._blind.begin(self.position_s)
        settling = min(count, max(0, round(_SETTLED_S * rate) - self._unheard_samples))
        self._unheard_samples += count
        self._take_silence(settling)
        tick_samples = self._tick * self._model.features.hop_samples
        ticks, rest = divmod(count - settling, tick_samples)
        self._slicer.leap(ticks * self._tick)
        self._air.leap(ticks * self._tick)
        self._samples += ticks * tick_samples
        self._take_silence(rest)
        return self._drain()

    def finish(self) -> list[AiringEvent]:
        """Closes every open airing. Nothing may be fed afterwards."""
        end_s, end_samples = self.position_s, self._samples
        self._blind.begin(end_s)
        self._take_silence(self._slicer.samples_due + self._tick * self._model.features.hop_samples)
        self._samples = end_samples
        trails, self._follower.trails = self._follower.trails, []
        return self._drain() + self._tracker.step(end_s, [], trails, last=True)

    def provisional(self) -> list[AiringEvent]:
        """For each open airing, an `ended` at its last evidence: what to go by should the process die now."""
        return self._tracker.provisional(self.position_s)

    def _drain(self) -> list[AiringEvent]:
        events, self._events = self._events, []
        return events

    def _take_silence(self, count: int) -> None:
        # The tick that it completes may need the table; if that is away, the tick is only unheard too.
        with suppress(TableUnavailableError):
            self._take(np.zeros(count, np.float32))

    def _take(self, samples: NDArray[np.float32]) -> None:
        self._samples += len(samples)
        self._lap_started, failure = self._timer(), None
        for slices in self._slicer.feed(samples):
            self._lap("features")
            failure = self._match(slices, failure)
        if failure:
            raise failure

    def _match(self, slices: Slices, failure: TableUnavailableError | None) -> TableUnavailableError | None:
        views = self._views.soft_bits(slices)
        self._air.append(views, slices.centre_power)
        self._lap("codes")
        model, seeds = self._model, defaultdict[int, list[Seed]](list)
        try:
            for seed in [] if failure else self._find_seeds(slices, views):
                seeds[seed.stop].append(seed)
        except TableUnavailableError as error:
            failure = error
        for stop in range(slices.first + self._tick, slices.first + slices.count + 1, self._tick):
            now_s = (stop - 1) * model.hop_s + model.slice_s
            self._follower.advance(stop)
            try:
                for seed in [] if failure else seeds[stop]:
                    self._follower.sow(seed)
            except TableUnavailableError as error:
                failure = error
            if failure:
                self._blind.begin(now_s - self._tick * model.hop_s)
                self._unheard_samples += 1
            ended = self._follower.reap()
            self._events += self._tracker.step(now_s, self._follower.trails, ended)
        self._lap("track")
        return failure

    def _find_seeds(self, slices: Slices, views: list[NDArray[np.int8]]) -> list[Seed]:
        """Ordered by reference, so that the way in which the table is cut into segments cannot show."""
        air, model, seeds = self._air, self._model, []
        rows = slice(slices.first - air.first, air.stop - air.first)
        probes = [
            make_probes(model.keys, self._reach, view, slices.first, soft, air.codes[view, rows])
            for view, soft in enumerate(views)
        ]
        joined = join_probes(probes)
        if not len(joined.buckets):
            return []
        for segment, live in zip(self._snapshot.segments, self._snapshot.live, strict=True):
            hits = look_up(segment, self._reach, joined)
            self.stats.lookups += len(joined.buckets)
            self._lap("probe")
            seeds += verify(model, segment, live, hits, air, self._tick)
            self._lap("verify")
        return sorted(seeds, key=lambda seed: seed.serial)

    def _lap(self, stage: str) -> None:
        now = self._timer()
        self.stats.seconds[stage] += now - self._lap_started
        self._lap_started = now
