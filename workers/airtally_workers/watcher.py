"""Runs channels in one process: a reader thread for each, and one loop that matches for all of them.

Only the loop touches a `Channel`, so matching needs no locks, and stopping never waits for a network.
"""

import logging
import queue
from collections.abc import Callable, Mapping, Sequence

from airtally.core.segment import Snapshot
from airtally.errors import AirtallyError, TableUnavailableError
from airtally.table.shelf import TableRefusedError
from airtally_workers.channel import Channel
from airtally_workers.clock import Clock
from airtally_workers.events import Event
from airtally_workers.follower import TableFollower
from airtally_workers.metrics import ChannelMetrics, Metrics
from airtally_workers.reader import Disconnected, Reader
from airtally_workers.sinks import Sink
from airtally_workers.sources import Source
from airtally_workers.timeline import Block

logger = logging.getLogger(__name__)

_WAKE_S = 0.1
_WAIT_EVERY_S = 1.0
_JOIN_S = 1.0


class Watcher:
    """`sources` is by channel name. `snapshot` gives the table as it is now, or raises why it cannot."""

    def __init__(
        self, sources: Mapping[str, Source], snapshot: Callable[[], Snapshot], sinks: Sequence[Sink], metrics: Metrics
    ) -> None:
        self._sinks = sinks
        self._metrics = metrics
        self._clock = Clock()
        self._follower = TableFollower(snapshot)
        self._table: Snapshot | AirtallyError | None = None
        self._inbox: queue.SimpleQueue[tuple[Channel, Block | Disconnected]] = queue.SimpleQueue()
        self._readers: dict[Channel, Reader] = {}
        self._stopping = False
        for name, source in sources.items():
            self._add(name, source)

    def stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self._stopping = True

    def run(self) -> None:
        """Returns after `stop`, with every open airing closed."""
        self._follower.start()
        try:
            waited_at = 0.0
            while not self._stopping:
                self._follow_table()
                now = self._take(_WAKE_S)
                if now - waited_at >= _WAIT_EVERY_S:
                    waited_at = now
                    for channel in self._readers:
                        channel.wait(now)
        finally:
            self._close()

    def _add(self, name: str, source: Source) -> None:
        metrics = ChannelMetrics(self._metrics, name)
        channel = Channel(name, self._publish, metrics, self._clock)
        self._readers[channel] = Reader(source, lambda delivery: self._inbox.put((channel, delivery)), metrics)

    def _publish(self, event: Event) -> None:
        for sink in self._sinks:
            sink(event)

    def _follow_table(self) -> None:
        table = self._follower.latest()
        if table is None or table is self._table:
            return
        if self._table is None and isinstance(table, AirtallyError) and not _may_pass(table):
            raise table
        if isinstance(table, Snapshot) and not any(rows.any() for rows in table.live):
            logger.warning("The catalogue is empty, so nothing can be found until `airtally add` is run.")
        self._table = table
        for channel, reader in self._readers.items():
            channel.use(table)
            if not isinstance(table, AirtallyError):
                reader.listen(table.model.rate)

    def _take(self, timeout_s: float) -> float:
        """Handles one delivery, if any comes, and returns the time up to which all have been handled."""
        asked_at = self._clock.monotonic()
        try:
            channel, delivery = self._inbox.get(timeout=timeout_s)
        except queue.Empty:
            return asked_at
        self._readers[channel].taken()
        if isinstance(delivery, Block):
            channel.receive(delivery)
        else:
            channel.disconnect(delivery.reason)
        return delivery.received_at

    def _close(self) -> None:
        threads: list[TableFollower | Reader] = [self._follower, *self._readers.values()]
        for thread in threads:
            thread.stop()
        deadline = self._clock.monotonic() + _JOIN_S
        while not self._inbox.empty() and self._clock.monotonic() < deadline:
            self._take(0)
        for channel in self._readers:
            channel.close()
        for thread in threads:
            thread.join(max(0.0, deadline - self._clock.monotonic()))


def _may_pass(error: AirtallyError) -> bool:
    """An absent Redis is waited for. A wrong password, met at the start, is a mistake to point out at once."""
    return isinstance(error, TableUnavailableError) and not isinstance(error, TableRefusedError)
