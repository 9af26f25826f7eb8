"""A thread that follows the table, so that loading or refilling it never holds up the channels."""

import threading
from collections.abc import Callable

from airtally.core.segment import Snapshot
from airtally.errors import AirtallyError

_POLL_S = 0.5


class TableFollower:
    """Asks for a snapshot twice a second."""

    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot
        self._latest: Snapshot | Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="airtally-table", daemon=True)

    def latest(self) -> Snapshot | AirtallyError | None:
        """The newest snapshot, or why there is none; None before the first answer. Raises what ended the thread."""
        latest = self._latest
        if isinstance(latest, Exception) and not isinstance(latest, AirtallyError):
            raise latest
        return latest

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._latest = self._snapshot()
            except AirtallyError as error:
                self._latest = error
            except Exception as error:  # noqa: BLE001 - `latest` raises it in the thread that can stop the program.
                self._latest = error
                return
            self._stopping.wait(_POLL_S)
