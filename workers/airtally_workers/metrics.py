"""Prometheus metrics (docs/metrics.md). Histograms carry no channel label, so that hundreds of channels stay cheap."""

from collections.abc import Mapping
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from airtally.core.reference import Kind
from airtally_workers.events import Event, HealthEvent, State

_LATENCY_BUCKETS_S = (0.5, 1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 6, 10, 20, 60)
_LAG_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_STAGE_BUCKETS_S = (0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)


class Metrics:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.airings = self._counter("airings", "Airings that ended.", "channel", "kind")
        self.retractions = self._counter("retractions", "Airings that started and were withdrawn.", "channel")
        self.audio = self._counter("audio_seconds", "Audio that was matched.", "channel")
        self.unheard = self._counter("unheard_seconds", "Air that was not matched, for any reason.", "channel")
        self.lookups = self._counter("table_lookups", "Keys looked up in the table.")
        self.dropped_events = self._counter("dropped_events", "Events that never reached a sink.", "sink")
        self.state = Gauge(
            "airtally_channel_state", "1 for the state a channel is in.", ["channel", "state"], registry=self.registry
        )
        self.latency = self._histogram(
            "detection_latency", "From an airing's beginning to its started event.", _LATENCY_BUCKETS_S
        )
        self.lag = self._histogram("processing_lag", "From decoding a block to having handled it.", _LAG_BUCKETS_S)
        self.stage = self._histogram("stage", "Time a stage took for one step of a channel.", _STAGE_BUCKETS_S, "stage")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"airtally_{name}_total", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str) -> Histogram:
        return Histogram(f"airtally_{name}_seconds", meaning, labels, buckets=buckets, registry=self.registry)


class ChannelMetrics:
    """All that a channel records. Its series exist from the start, so that `increase()` sees a first airing."""

    def __init__(self, metrics: Metrics, channel: str) -> None:
        self._metrics = metrics
        self.heard = metrics.audio.labels(channel).inc
        self.skipped = metrics.unheard.labels(channel).inc
        self.lagged = metrics.lag.observe
        self._airings = {kind: metrics.airings.labels(channel, kind) for kind in get_args(Kind)}
        self._retractions = metrics.retractions.labels(channel)
        self._states = {state: metrics.state.labels(channel, state) for state in get_args(State)}
        self.new_pipeline()

    def new_pipeline(self) -> None:
        self._lookups = 0
        self._stage_s: dict[str, float] = {}

    def decoded(self, cpu_s: float) -> None:
        self._metrics.stage.labels("decode").observe(cpu_s)

    def ticked(self, lookups: int, stage_s: Mapping[str, float]) -> None:
        """Takes the pipeline's running totals."""
        self._metrics.lookups.inc(lookups - self._lookups)
        for stage, seconds in stage_s.items():
            self._metrics.stage.labels(stage).observe(seconds - self._stage_s.get(stage, 0.0))
        self._lookups, self._stage_s = lookups, dict(stage_s)

    def published(self, event: Event) -> None:
        if isinstance(event, HealthEvent):
            for state, gauge in self._states.items():
                gauge.set(state == event.state)
        elif event.event == "started":
            self._metrics.latency.observe(max(0.0, event.at - event.started_at))
        elif event.event == "ended":
            self._airings[event.airing.kind].inc()
        else:
            self._retractions.inc()
