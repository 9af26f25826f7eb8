"""Events on a Redis Stream, in order and at least once, without ever making a channel wait for Redis."""

import json
import logging
import queue
import random
import threading
from typing import Self

from airtally.errors import AirtallyError
from airtally.table.redis_link import RedisLink
from airtally_workers.backoff import Backoff
from airtally_workers.events import Event, event_record
from airtally_workers.metrics import Metrics

logger = logging.getLogger(__name__)

MAX_ENTRIES = 100_000
MAX_WAITING = 10_000
_CLOSE_S = 3.0


class RedisStream:
    """A `Sink`, and a context manager that gives waiting events a last chance as it exits."""

    def __init__(
        self, url: str, prefix: str, metrics: Metrics, max_entries: int = MAX_ENTRIES, max_waiting: int = MAX_WAITING
    ) -> None:
        self._link = RedisLink(url)
        self._key = f"{prefix}:events"
        self._max_entries, self._max_waiting = max_entries, max_waiting
        self._dropped = metrics.dropped_events.labels("redis")
        self._overflowing = False
        self._waiting: queue.Queue[str | None] = queue.Queue()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="airtally-redis-stream", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.put(None)
        self._closing.set()
        self._thread.join(_CLOSE_S)
        if lost := self._waiting.unfinished_tasks - 1:
            self._dropped.inc(lost)
            logger.warning("%d events did not reach %s.", lost, self._link.place)
        if not self._thread.is_alive():
            self._link.close()

    def __call__(self, event: Event) -> None:
        full = self._waiting.unfinished_tasks >= self._max_waiting
        if full and not self._overflowing:
            logger.warning("Too many events are waiting for %s. Newer ones will not reach it.", self._link.place)
        self._overflowing = full
        if full:
            self._dropped.inc()
        else:
            self._waiting.put(json.dumps(event_record(event)))

    def _run(self) -> None:
        while (text := self._waiting.get()) is not None and self._send(text):
            self._waiting.task_done()

    def _send(self, text: str) -> bool:
        backoff, warned = Backoff(random.Random()), False
        while True:
            last_try = self._closing.is_set()
            try:
                with self._link.client() as client:
                    client.xadd(self._key, {"json": text}, maxlen=self._max_entries)
            except AirtallyError as error:
                if not warned:
                    logger.warning("Events are waiting for their Redis Stream. %s", error)
                warned = True
            else:
                return True
            if last_try:
                return False
            self._closing.wait(backoff.next_delay_s())
