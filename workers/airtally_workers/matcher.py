"""Feeds a channel's stretches to the pipeline, and gives its airings and monitored spans their clock times.

Every stretch is either fed or skipped, so the pipeline and the timeline never drift apart, and what was not
matched is never taken for air on which nothing played.
"""

import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from airtally.core.airing import AiringEvent
from airtally.core.pipeline import Pipeline
from airtally.core.segment import Snapshot
from airtally.errors import TableUnavailableError
from airtally.media import conform
from airtally_workers.events import Cause, Checkpoint, Event, LiveAiringEvent
from airtally_workers.metrics import ChannelMetrics
from airtally_workers.stretches import Block, Feed, Stretch, Unheard

_CHECKPOINT_EVERY_S = 1.0
_UNDECIDED_S = 2.0
"""An airing that began this recently may not be known yet, so a crash must leave that air unaccounted for."""
_AT_CONNECTION_S = 1.5
_MARKS = 256


class _Mark(NamedTuple):
    """From `start_s` on, the sound came from `feed`, over a connection whose first sample lay at `connected_s`."""

    start_s: float
    feed: Feed
    connected_s: float


class Matcher:
    """`origin` gives the wall-clock time of position 0, as it is now best known."""

    def __init__(
        self,
        name: str,
        report: Callable[[Event | Checkpoint], None],
        metrics: ChannelMetrics,
        origin: Callable[[], float],
        wall: Callable[[], float],
    ) -> None:
        self._name, self._report, self._metrics, self._origin, self._wall = name, report, metrics, origin, wall
        self._pipeline: Pipeline | None = None
        self._snapshot: Snapshot | None = None
        self._position_s = self._pipeline_start_s = self._checkpoint_due_s = 0.0
        self._marks: deque[_Mark] = deque(maxlen=_MARKS)
        self._span: Checkpoint | None = None
        self._outage: Unheard | None = None

    def use(self, snapshot: Snapshot) -> None:
        if self._pipeline and self._snapshot and self._snapshot.model.id == snapshot.model.id:
            self._pipeline.use(snapshot)
        else:
            self._finish_pipeline()
            self._pipeline = Pipeline(snapshot, self._name, namespace=uuid.uuid4().hex, timer=time.perf_counter)
            self._pipeline_start_s = self._position_s
            self._metrics.new_pipeline()
        self._snapshot = snapshot

    def take(self, stretch: Stretch) -> None:
        """Only after `use`. On `TableUnavailableError` the block has been counted as unheard."""
        assert self._pipeline
        if isinstance(stretch, Block):
            self._hear(self._pipeline, stretch)
        else:
            self._lose(stretch)
            self._announce(self._pipeline.skip(stretch.seconds))

    def close(self) -> None:
        self._finish_pipeline()
        self._end_span()

    def _finish_pipeline(self) -> None:
        if self._pipeline:
            self._announce(self._pipeline.finish())
            self._pipeline = None

    def _hear(self, pipeline: Pipeline, block: Block) -> None:
        assert self._snapshot
        rate = self._snapshot.model.rate
        samples = block.samples if block.rate == rate else conform(block.samples, block.rate, rate)
        ticks = len(samples) >= pipeline.samples_due
        self._mark(block)
        try:
            events = pipeline.feed(samples, block.pictures, mute=block.mute)
        except TableUnavailableError as error:
            self._lose(Unheard(block.seconds, "table", str(error)))
            raise
        if not self._span:
            since, (cause, reason) = self._origin() + self._position_s, self._why_unheard()
            self._span = Checkpoint(self._name, uuid.uuid4().hex, since, since, cause, reason)
        self._position_s += block.seconds
        self._metrics.heard(block.seconds)
        if ticks:
            self._metrics.ticked(pipeline.stats.lookups, pipeline.stats.seconds)
        self._announce(events)
        if events or self._position_s >= self._checkpoint_due_s:
            self._checkpoint(self._position_s - _UNDECIDED_S)

    def _why_unheard(self) -> tuple[Cause | None, str | None]:
        outage, self._outage = self._outage, None
        return (outage.cause, outage.reason) if outage else (None, None)

    def _mark(self, block: Block) -> None:
        connected_s, last = self._position_s - block.into_s, self._marks[-1] if self._marks else None
        if not last or last.feed != block.feed or abs(last.connected_s - connected_s) > _AT_CONNECTION_S / 2:
            self._marks.append(_Mark(self._position_s, block.feed, connected_s))

    def _lose(self, unheard: Unheard) -> None:
        self._end_span()
        self._outage = self._outage or unheard
        self._position_s += unheard.seconds
        self._metrics.skipped(unheard.seconds)

    def _end_span(self) -> None:
        self._checkpoint(self._position_s)
        self._span = None

    def _checkpoint(self, until_s: float) -> None:
        if not (span := self._span):
            return
        until = max(span.since, self._origin() + until_s)
        if self._origin() + self._position_s < span.until - _UNDECIDED_S:
            # The clock was set back. The old span keeps the time that it had reached.
            since = self._origin() + until_s
            span, until = Checkpoint(self._name, uuid.uuid4().hex, since, since), since
        opened = map(self._live, self._pipeline.provisional()) if self._pipeline else ()
        self._span = replace(span, until=max(until, span.until), open=tuple(opened))
        self._checkpoint_due_s = self._position_s + _CHECKPOINT_EVERY_S
        self._report(self._span)

    def _announce(self, events: Iterable[AiringEvent]) -> None:
        for event in events:
            self._report(self._live(event))

    def _live(self, event: AiringEvent) -> LiveAiringEvent:
        airing, origin = event.airing, self._origin()
        start_s, end_s = self._pipeline_start_s + airing.start, self._pipeline_start_s + airing.end
        first, middle = self._mark_at(start_s + _AT_CONNECTION_S), self._mark_at((start_s + end_s) / 2)
        return LiveAiringEvent(
            event.event,
            event.revision,
            airing,
            origin + start_s,
            origin + end_s,
            self._wall(),
            source=first.feed.source,
            at_connection=abs(start_s - airing.reference_start - first.connected_s) < _AT_CONNECTION_S,
            stream_title=middle.feed.title,
        )

    def _mark_at(self, position_s: float) -> _Mark:
        return next((mark for mark in reversed(self._marks) if mark.start_s <= position_s), self._marks[0])
