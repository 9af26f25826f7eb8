"""Measurements as plain numbers, which are cheap to take and can be carried from one process to another."""

import bisect
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

Labels = tuple[str, ...]
Values = dict[tuple[str, Labels, int], float]
"""By family, label values and a histogram's bucket. All else, a histogram's sum included, is under `_WHOLE`."""

_WHOLE = -1


@dataclass(frozen=True)
class Family:
    """Where there is a `channel` label, it comes first."""

    kind: Literal["counter", "gauge", "histogram"]
    meaning: str
    labels: Labels = ()
    buckets: tuple[float, ...] = ()


class Tally(Collector):
    """Thread-safe. A channel has series only between `open` and `close`: what comes late is not kept."""

    def __init__(self, prefix: str, families: Mapping[str, Family]) -> None:
        self._prefix, self._families = prefix, families
        self._by_channel = {name for name, family in families.items() if family.labels[:1] == ("channel",)}
        self._values: Values = defaultdict(float)
        self._open = Counter[str]()
        self._lock = threading.Lock()

    def open(self, channel: str) -> None:
        with self._lock:
            self._open[channel] += 1

    def close(self, channel: str) -> None:
        with self._lock:
            self._open[channel] -= 1
            if self._open[channel] <= 0:
                del self._open[channel]
                for key in [key for key in self._values if key[0] in self._by_channel and key[1][0] == channel]:
                    del self._values[key]

    def add(self, name: str, labels: Labels, amount: float = 1) -> None:
        with self._lock:
            if self._keeps(name, labels):
                self._values[name, labels, _WHOLE] += amount

    def put(self, name: str, labels: Labels, value: float) -> None:
        with self._lock:
            if self._keeps(name, labels):
                self._values[name, labels, _WHOLE] = value

    def observe(self, name: str, labels: Labels, value: float) -> None:
        bucket = bisect.bisect_left(self._families[name].buckets, value)
        with self._lock:
            self._values[name, labels, bucket] += 1
            self._values[name, labels, _WHOLE] += value

    def drain(self) -> Values:
        """All that was measured since the last call."""
        with self._lock:
            values, self._values = self._values, defaultdict(float)
        return values

    def absorb(self, values: Values) -> None:
        """Takes in what another tally drained. Counts add up, so they outlive the process that made them."""
        with self._lock:
            for key, value in values.items():
                if self._keeps(key[0], key[1]):
                    self._values[key] = value if self._families[key[0]].kind == "gauge" else self._values[key] + value

    def collect(self) -> Iterator[Metric]:
        with self._lock:
            values = dict(self._values)
        series = defaultdict[str, list[Labels]](list)
        for name, labels, bucket in values:
            if bucket == _WHOLE:
                series[name].append(labels)
        for name, family in self._families.items():
            yield self._metric(name, family, series[name] if family.labels else [()], values)

    def _metric(self, name: str, family: Family, series: list[Labels], values: Values) -> Metric:
        if family.kind == "histogram":
            histogram = HistogramMetricFamily(self._prefix + name, family.meaning, labels=family.labels)
            bounds = [*map(floatToGoString, family.buckets), "+Inf"]
            for labels in series:
                counts = accumulate(values.get((name, labels, bucket), 0) for bucket in range(len(bounds)))
                total = values.get((name, labels, _WHOLE), 0)
                histogram.add_metric(labels, list(zip(bounds, counts, strict=True)), total)
            return histogram
        make = CounterMetricFamily if family.kind == "counter" else GaugeMetricFamily
        metric = make(self._prefix + name, family.meaning, labels=family.labels)
        for labels in series:
            metric.add_metric(labels, values.get((name, labels, _WHOLE), 0))
        return metric

    def _keeps(self, name: str, labels: Labels) -> bool:
        return name not in self._by_channel or labels[0] in self._open
