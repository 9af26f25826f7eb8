"""One channel, without I/O: blocks, disconnections and table changes in; events out.

Every stretch of the timeline is either fed to the pipeline or skipped in it, so the two never drift apart, and what
was not matched is never taken for air on which nothing played.
"""

import time
import uuid
from collections.abc import Callable, Iterable

from airtally.core.airing import AiringEvent
from airtally.core.pipeline import Pipeline
from airtally.core.segment import Snapshot
from airtally.errors import AirtallyError, TableUnavailableError
from airtally.media.samples import Gap
from airtally.secrets import redact
from airtally_workers.clock import Clock
from airtally_workers.events import Cause, Event, HealthEvent, LiveAiringEvent, State
from airtally_workers.metrics import ChannelMetrics
from airtally_workers.timeline import Block, Stretch, Timeline

_Health = tuple[State, Cause | None, str | None]


class Channel:
    def __init__(self, name: str, publish: Callable[[Event], None], metrics: ChannelMetrics, clock: Clock) -> None:
        self.name = name
        self._publish = publish
        self._metrics = metrics
        self._clock = clock
        self._timeline = Timeline()
        self._pipeline: Pipeline | None = None
        self._pipeline_start_s = 0.0
        self._snapshot: Snapshot | None = None
        self._origins: dict[str, float] = {}
        """Of open airings: a later estimate must not move a start that was already published."""
        self._source: _Health = ("connecting", None, None)
        self._table_fault: str | None = None
        self._probe_fault: str | None = None
        self._reported: _Health | None = None

    def use(self, table: Snapshot | AirtallyError) -> None:
        """Match against this snapshot from now on, or, given why there is none, against nothing."""
        if isinstance(table, AirtallyError):
            self._table_fault = str(table)
        else:
            if self._pipeline and self._snapshot and self._snapshot.model.id == table.model.id:
                self._pipeline.use(table)
            else:
                self._restart_pipeline(table)
            self._snapshot, self._table_fault = table, None
        self._report_health()

    def receive(self, block: Block) -> None:
        self._source = ("live", None, None)
        self._report_health()
        self._match(self._timeline.arrive(block))
        self._metrics.lagged(self._clock.monotonic() - block.received_at)

    def disconnect(self, reason: str) -> None:
        self._match(self._timeline.disconnect())
        self._source = ("down", "source", reason)
        self._report_health()

    def wait(self, now: float) -> None:
        """Call about once a second, so that open airings end even if the source never returns."""
        self._match(self._timeline.wait(now))
        self._report_health()

    def close(self) -> None:
        self._match(self._timeline.disconnect())
        if self._pipeline:
            self._announce(self._pipeline.finish())
        self._report(("down", "stopped", "Airtally was stopped"))

    def _restart_pipeline(self, snapshot: Snapshot) -> None:
        if self._pipeline:
            self._announce(self._pipeline.finish())
        self._pipeline = Pipeline(snapshot, self.name, namespace=uuid.uuid4().hex, timer=time.perf_counter)
        self._pipeline_start_s = self._timeline.position_s
        self._metrics.new_pipeline()

    def _match(self, stretches: Iterable[Stretch]) -> None:
        if not (self._pipeline and self._snapshot):
            return  # No source is read before the first snapshot has told its rate.
        rate = self._snapshot.model.rate
        for stretch in stretches:
            if isinstance(stretch, Block) and self._can_match(stretch, rate):
                self._feed(self._pipeline, stretch)
            else:
                self._metrics.skipped(stretch.seconds)
                self._announce(self._pipeline.skip(stretch.seconds))

    def _can_match(self, block: Block, rate: int) -> bool:
        return block.rate == rate and not isinstance(block.samples, Gap) and not self._table_fault

    def _feed(self, pipeline: Pipeline, block: Block) -> None:
        probes = len(block.samples) >= pipeline.samples_due
        try:
            events = pipeline.feed(block.samples)
        except TableUnavailableError as error:
            self._probe_fault = str(error)
            events = []
        else:
            if probes:
                self._probe_fault = None
                self._metrics.ticked(pipeline.stats.lookups, pipeline.stats.seconds)
        count = self._metrics.skipped if self._probe_fault else self._metrics.heard
        count(block.seconds)
        self._report_health()
        self._announce(events)

    def _announce(self, events: Iterable[AiringEvent]) -> None:
        for event in events:
            airing = event.airing
            origin = self._origins.pop(airing.id, self._timeline.origin + self._pipeline_start_s)
            if event.event == "started":
                self._origins[airing.id] = origin
            now = self._clock.wall()
            wall_origin = origin + now - self._clock.monotonic()
            times = wall_origin + airing.start, wall_origin + airing.end, now
            self._emit(LiveAiringEvent(event.event, event.revision, airing, *times))

    def _report_health(self) -> None:
        fault = self._table_fault or self._probe_fault
        self._report(("down", "table", fault) if fault else self._source)

    def _report(self, health: _Health) -> None:
        if health != self._reported:
            state, cause, reason = self._reported = health
            self._emit(HealthEvent(self.name, state, cause, reason and redact(reason), self._clock.wall()))

    def _emit(self, event: Event) -> None:
        self._metrics.published(event)
        self._publish(event)
