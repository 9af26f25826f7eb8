"""The supervisor's handle on one worker process. Its threads do all the waiting, so a frozen worker blocks nothing."""

import logging
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing import Pipe
from os import getpid

from airtally_workers.channel_config import ChannelConfig
from airtally_workers.outlet import Outlet
from airtally_workers.pool.messages import Assign, Job, Message, Pulse

logger = logging.getLogger(__name__)

Inbox = queue.Queue[tuple["WorkerProcess", list[Message] | None]]
"""None follows a process's last message, once it has exited."""

_MAX_ORDERS = 8
_MAX_LINE_BYTES = 8000


class WorkerProcess:
    """`holds` names the channels that it may be running: those assigned, and any that it has yet to let go."""

    def __init__(self, job: Job, inbox: Inbox) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            # -P keeps the working folder off its path. In a session of its own it misses the terminal's Ctrl-C.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "airtally_workers.pool.worker", str(theirs.fileno()), str(getpid())],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.pid = self._process.pid
        self.started_at = time.monotonic()
        self.pulse: Pulse | None = None
        self.refusal: str | None = None
        self.hung = False
        self.stopped_at: float | None = None
        self.holds: set[str] = set()
        self._assigned = Assign(0, ())
        self._orders: Outlet[object] = Outlet("orders", self._send, _MAX_ORDERS)
        self._orders.put(sys.path)
        self._orders.put(job)
        self._printing = threading.Thread(target=self._log_output, name="airtally-worker-output", daemon=True)
        self._printing.start()
        threading.Thread(target=self._receive, args=(inbox,), name="airtally-worker", daemon=True).start()

    @property
    def finished(self) -> bool:
        return self.pulse is not None and self.pulse.finished and self.pulse.serial == self._assigned.serial > 0

    @property
    def exited_cleanly(self) -> bool:
        return self._process.returncode == 0

    @property
    def fate(self) -> str:
        """How it ended, to follow "the worker process"."""
        if self.refusal:
            return f"gave up: {self.refusal.rstrip('.')}"
        if self.hung:
            return "hung and was killed"
        status = self._process.returncode
        return f"died ({signal.strsignal(-status)})" if status < 0 else f"exited with status {status}"

    def assign(self, channels: Sequence[ChannelConfig]) -> None:
        """Does nothing if the worker is behind with its orders, so call it again."""
        order = Assign(self._assigned.serial + 1, tuple(channels))
        if order.channels != self._assigned.channels and self._orders.put(order):
            self._assigned = order
            self.holds |= {channel.name for channel in channels}

    def note(self, pulse: Pulse) -> None:
        self.pulse = pulse
        if pulse.serial == self._assigned.serial:
            self.holds = {channel.name for channel in self._assigned.channels}

    def stop(self) -> None:
        if self.stopped_at is None:
            self.stopped_at = time.monotonic()
            self._process.terminate()

    def kill(self) -> None:
        self._process.kill()

    def _send(self, orders: list[object]) -> None:
        with suppress(OSError):  # `_receive` reports a worker that has gone.
            for order in orders:
                self._connection.send(order)

    def _receive(self, inbox: Inbox) -> None:
        with suppress(EOFError, OSError):
            while True:
                inbox.put((self, self._connection.recv()))
        self._process.wait()
        self._printing.join(1)
        self._orders.close(1)
        self._connection.close()
        inbox.put((self, None))

    def _log_output(self) -> None:
        """What libraries print by themselves, and the traceback of a crash."""
        assert self._process.stdout
        with self._process.stdout as output:
            while line := output.readline(_MAX_LINE_BYTES):
                if said := line.decode(errors="replace").strip():
                    logger.warning("Worker %d: %s", self.pid, said)
