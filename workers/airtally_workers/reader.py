"""A thread that keeps one source connected, and stamps and delivers its blocks."""

import logging
import random
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from airtally.errors import MediaError
from airtally_workers.backoff import Backoff
from airtally_workers.metrics import ChannelMetrics
from airtally_workers.sources import BLOCK_S, Source
from airtally_workers.timeline import Block

logger = logging.getLogger(__name__)

_MAX_WAITING_BLOCKS = round(60 / BLOCK_S)
_STEADY_S = 10.0
"""A connection that lasted this long resets the back-off."""


@dataclass(frozen=True)
class Disconnected:
    reason: str
    received_at: float


class Reader:
    """Call `taken` for each delivery. With too many untaken, the reader waits: a flood fills no memory."""

    def __init__(
        self, source: Source, deliver: Callable[[Block | Disconnected], None], metrics: ChannelMetrics
    ) -> None:
        self._source = source
        self._deliver = deliver
        self._metrics = metrics
        self._rate = 0
        self._room = threading.Semaphore(_MAX_WAITING_BLOCKS)
        self._stopping = threading.Event()
        # A daemon, since a name look-up or a stalled read cannot be interrupted.
        self._thread = threading.Thread(target=self._run, name="airtally-reader", daemon=True)

    def listen(self, rate: int) -> None:
        """Start reading, or go on at another sample rate."""
        started, self._rate = self._rate, rate
        if not started:
            self._thread.start()

    def taken(self) -> None:
        self._room.release()

    def stop(self) -> None:
        self._stopping.set()
        self._room.release()

    def join(self, timeout_s: float) -> None:
        if self._thread.is_alive():
            self._thread.join(timeout_s)

    def _run(self) -> None:
        backoff = Backoff(random.Random())
        while not self._stopping.is_set():
            connected_at = time.monotonic()
            try:
                reason = self._read()
            except MediaError as error:
                reason = str(error)
            except Exception as error:
                logger.exception("A source failed unexpectedly. This is a bug in Airtally.")
                reason = f"an internal error ({type(error).__name__}); see the log"
            self._send(Disconnected(reason, time.monotonic()))
            if time.monotonic() - connected_at > _STEADY_S:
                backoff.reset()
            self._stopping.wait(backoff.next_delay_s())

    def _read(self) -> str:
        rate, cpu_s = self._rate, time.thread_time()
        with closing(self._source(rate)) as blocks:
            for samples in blocks:
                before_s, cpu_s = cpu_s, time.thread_time()
                self._metrics.decoded(cpu_s - before_s)
                self._send(Block(samples, rate, time.monotonic()))
                if self._stopping.is_set() or rate != self._rate:
                    return "reconnecting for a new model"
        return "the server ended the stream"

    def _send(self, delivery: Block | Disconnected) -> None:
        if not self._stopping.is_set():
            self._room.acquire()
            self._deliver(delivery)
