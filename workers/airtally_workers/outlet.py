"""A bounded queue in front of something that may block: a pipe, a terminal or another process."""

import os
import select
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Item = TypeVar("Item")


class Outlet(Generic[Item]):
    """A thread hands `write` whatever has gathered, in order. `put` never waits."""

    def __init__(self, name: str, write: Callable[[list[Item]], None], limit: int) -> None:
        self._write, self._limit = write, limit
        self._waiting: list[Item] = []
        self._writing = 0
        self._closing = False
        self._changed = threading.Condition()
        self._thread = threading.Thread(target=self._run, name=f"airtally-{name}", daemon=True)
        self._thread.start()

    @property
    def backlog(self) -> int:
        return len(self._waiting) + self._writing

    def put(self, item: Item) -> bool:
        """False if there was no room."""
        with self._changed:
            if self.backlog >= self._limit:
                return False
            self._waiting.append(item)
            self._changed.notify()
            return True

    def close(self, timeout_s: float) -> int:
        """Gives the backlog this long, and returns how much of it is left."""
        with self._changed:
            self._closing = True
            self._changed.notify()
        self._thread.join(timeout_s)
        return self.backlog

    def _run(self) -> None:
        while True:
            with self._changed:
                self._writing = 0
                self._changed.wait_for(lambda: self._waiting or self._closing)
                batch, self._waiting, self._writing = self._waiting, [], len(self._waiting)
            if not batch:
                return
            self._write(batch)


def write_line(descriptor: int, line: str, encoding: str) -> None:
    """Bypasses `sys.stdout`, since Python cannot exit while a blocked thread holds that stream's lock."""
    data = f"{line}\n".encode(encoding, "backslashreplace")
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:
            select.select([], [descriptor], [])
