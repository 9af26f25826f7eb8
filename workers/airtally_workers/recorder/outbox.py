"""Publishes events in order, each only once it is safe."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from airtally_workers.events import Event, LiveAiringEvent

_MAX_WAITING = 50_000


@dataclass
class Letter:
    """`due` is on the monotonic clock."""

    event: Event
    due: float = math.inf
    withdrawn: bool = False


class Outbox:
    """`done` hears of each letter that was published or withdrawn. After `publish` fails, it is not called again."""

    def __init__(self, publish: Callable[[Event], None], done: Callable[[Event], None]) -> None:
        self._publish, self._done = publish, done
        self._letters: deque[Letter] = deque()
        self._finals: dict[tuple[str, int], Letter] = {}
        self._changed = threading.Condition()
        self._closing = False
        self._thread = threading.Thread(target=self._run, name="airtally-outbox", daemon=True)
        self.failure: Exception | None = None

    def start(self) -> None:
        self._thread.start()

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._letters) < _MAX_WAITING)

    def hold(self, event: Event) -> Letter:
        letter = Letter(event)
        with self._changed:
            self._letters.append(letter)
            if isinstance(event, LiveAiringEvent) and event.event != "started":
                self._finals[event.airing.id, event.revision] = letter
        return letter

    def release(self, letters: Iterable[Letter], patience_s: float) -> None:
        """They are in the spool. An airing's last word waits up to `patience_s` more, for the database to have it."""
        now = time.monotonic()
        with self._changed:
            for letter in letters:
                final = isinstance(letter.event, LiveAiringEvent) and letter.event.event != "started"
                letter.due = min(letter.due, now + final * patience_s)
            self._changed.notify_all()

    def stored(self, event: LiveAiringEvent, corrections: Sequence[LiveAiringEvent]) -> None:
        """An `ended` that proves a double before it has gone out is withdrawn: its retraction closes it instead."""
        with self._changed:
            if letter := self._finals.get((event.airing.id, event.revision)):
                letter.due = 0
                letter.withdrawn = any(
                    each.event == "retracted" and each.airing.id == event.airing.id for each in corrections
                )
            self._letters.extend(Letter(correction, 0) for correction in corrections)
            self._changed.notify_all()

    def close(self, patience_s: float) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(patience_s)

    def _run(self) -> None:
        while letter := self._next():
            if self.failure is None:
                try:
                    if not letter.withdrawn:
                        self._publish(letter.event)
                except Exception as error:  # noqa: BLE001 - the recorder raises it in its caller's thread
                    self.failure = error
            self._done(letter.event)

    def _next(self) -> Letter | None:
        with self._changed:
            while self._letters or not self._closing:
                wait_s = self._letters[0].due - time.monotonic() if self._letters else math.inf
                if wait_s <= 0 or (self._closing and wait_s < math.inf):
                    letter = self._letters.popleft()
                    if isinstance(letter.event, LiveAiringEvent):
                        self._finals.pop((letter.event.airing.id, letter.event.revision), None)
                    self._changed.notify_all()
                    return letter
                self._changed.wait(None if wait_s == math.inf else wait_s)
            return None
