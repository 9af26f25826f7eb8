"""Takes what channels report, makes it durable, and only then has it published.

- Everything goes through the spool, whether or not the database is there, and every entry may be stored twice.
- The spool's notes say what this process owes: that its watch ended, and the last word on each open airing. Whoever
  takes the spool over pays those debts.
- If an airing is ever lost for want of room, the spans are cut there, so that the time reads as an outage.
"""

import json
import logging
import threading
import time
import uuid
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Self

from airtally.history.roster import Channel
from airtally.history.spans import Span
from airtally.settings import Settings
from airtally.store.location import AwayError
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.events import Checkpoint, CueEvent, Event, HealthEvent, LiveAiringEvent
from airtally_workers.metrics import Metrics
from airtally_workers.recorder.entries import airing_event, encode
from airtally_workers.recorder.outbox import Letter, Outbox
from airtally_workers.recorder.scribe import Scribe
from airtally_workers.spooling.courier import Courier
from airtally_workers.spooling.file import Item
from airtally_workers.spooling.spool import Spool

logger = logging.getLogger(__name__)

_TICK_S = 1.0
_DATABASE_PATIENCE_S = 2.0
_CLOSE_S = 5.0


class Recorder:
    """`publish` is called in order, from one thread of the recorder's. What it raises comes out of `record`."""

    def __init__(self, settings: Settings, publish: Callable[[Event], None], metrics: Metrics) -> None:
        self._home = settings.home
        self._watch = {"watch": uuid.uuid4().hex, "home": str(settings.home)}
        self._dropped = metrics.dropped_events.labels("history")
        self._outbox = Outbox(publish, self._published)
        self._scribe = Scribe(settings, self._outbox.stored, self._dropped.inc)
        self._lock = threading.RLock()
        self._items: list[Item] = []
        self._letters: list[Letter] = []
        self._notes: dict[str, str | None] = {}
        self._spans: dict[tuple[str, str], Span] = {}
        self._open: dict[str, LiveAiringEvent] = {}
        self._moved: set[str] = set()
        self._lost_at: float | None = None
        self._woken, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="airtally-recorder", daemon=True)

    def __enter__(self) -> Self:
        with suppress(AwayError):  # The courier will say so, and go on trying.
            self._scribe.open()
        self._spool = Spool(self._home / "spool", "history", sync=True)
        self._courier = Courier(self._spool, self._scribe, "the database")
        self._notes[self._watch["watch"]] = encode(
            "end", {"watch": self._watch["watch"], "at": None, "ending": "killed"}
        )
        self._flush(tick=True)
        self._outbox.start()
        self._courier.start()
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._closing.set()
        self._woken.set()
        self._thread.join()
        self._close_airings(list(self._open.values()))
        self._flush(tick=True)
        self._add(
            Item(encode("end", {"watch": self._watch["watch"], "at": time.time(), "ending": "stopped"}), None, True)
        )
        self._notes[self._watch["watch"]] = None
        self._flush(tick=False)
        self._courier.close(_CLOSE_S)
        self._outbox.close(_CLOSE_S)
        self._flush(tick=False)
        if lost := self._spool.close():
            self._dropped.inc(lost)
            logger.error("%d entries of history are lost: neither the database nor the disk would take them.", lost)
        if failure is None and self._outbox.failure:
            raise self._outbox.failure

    @property
    def healthy(self) -> bool:
        """Whether what is recorded now would outlast the process. It does in the spool, while the database is away."""
        return self._thread.is_alive() and self._courier.alive and self._spool.on_disk

    def configure(self, channels: Sequence[ChannelConfig]) -> None:
        configured = [Channel(channel.name, channel.time_zone, channel.labels) for channel in channels]
        self._add(Item(encode("configure", self._watch | {"at": time.time(), "configured": configured}), None, True))

    def record(self, item: Event | Checkpoint) -> None:
        if self._outbox.failure:
            raise self._outbox.failure
        if isinstance(item, Checkpoint):
            span = Span(item.channel, item.span, item.since, item.until, time.time(), item.cause, item.reason)
            with self._lock:
                self._spans[item.channel, item.span] = span
                for event in item.open:
                    self._keep_open(event)
        else:
            self._outbox.wait_for_room()
            self._take(item)

    def abandon(self, channel_names: Collection[str], reason: str) -> None:
        """Their worker died, so their open airings end at the last evidence. Health events are the caller's to add."""
        with self._lock:
            orphans = [event for event in self._open.values() if event.airing.channel in channel_names]
            self._close_airings(orphans)
        if orphans:
            logger.info("%d open airings were closed at their last evidence: %s.", len(orphans), reason)

    def _take(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, HealthEvent):
                self._add(Item(encode("health", event)))
            elif isinstance(event, CueEvent):
                self._add(Item(encode("cue", event.cue)))
            elif isinstance(event, LiveAiringEvent):
                if event.event == "started":
                    # Its provisional values cannot show that anything is missing.
                    airing = replace(event.airing, complete=event.airing.complete or None)
                    self._keep_open(replace(event, airing=airing, revision=event.revision + 1))
                else:
                    self._open.pop(event.airing.id, None)
                    self._moved.discard(event.airing.id)
                    self._notes[event.airing.id] = entry = encode("airing", event)
                    self._add(Item(entry))
            self._letters.append(self._outbox.hold(event))
        self._woken.set()

    def _keep_open(self, event: LiveAiringEvent) -> None:
        revision = max(event.revision, self._open.get(event.airing.id, event).revision)
        self._open[event.airing.id] = replace(event, event="ended", revision=revision)
        self._moved.add(event.airing.id)

    def _close_airings(self, events: Sequence[LiveAiringEvent]) -> None:
        for event in events:
            self._take(replace(event, at=time.time()))

    def _published(self, event: Event) -> None:
        if isinstance(event, LiveAiringEvent) and event.event != "started":
            with self._lock:
                if event.airing.id not in self._open:
                    self._notes[event.airing.id] = None
            self._woken.set()

    def _add(self, item: Item) -> None:
        with self._lock:
            self._items.append(item)
        self._woken.set()

    def _run(self) -> None:
        tick_at = time.monotonic() + _TICK_S
        while not self._closing.is_set():
            self._woken.wait(tick_at - time.monotonic())
            self._woken.clear()
            if tick := time.monotonic() >= tick_at:
                tick_at = time.monotonic() + _TICK_S
            self._flush(tick=tick)

    def _flush(self, *, tick: bool) -> None:
        """Checkpoints go once a tick, however many came."""
        self._pay_debts()
        with self._lock:
            items, notes, letters = self._items, self._notes, self._letters
            self._items, self._notes, self._letters = [], {}, []
            spans = []
            if tick:
                spans, self._spans = list(self._spans.values()), {}
            fresh = {letter.event.airing.id for letter in letters if isinstance(letter.event, LiveAiringEvent)}
            due = set(self._moved) if tick else self._moved & fresh
            self._moved -= due
            still_open = [self._open[id] for id in due]
        notes |= {event.airing.id: encode("airing", event) for event in still_open}
        items += [Item(encode("span", span), f"{span.id} {span.channel}") for span in map(self._cut, spans) if span]
        if tick:
            items.append(Item(encode("beat", self._watch | {"at": time.time()}), self._watch["watch"], True))
        if lost := sum(item.key is None for item in self._spool.put(items, notes)):
            self._dropped.inc(lost)
            self._lost_at = time.time()
        self._courier.wake()
        self._outbox.release(letters, 0 if self._courier.away else _DATABASE_PATIENCE_S)

    def _cut(self, span: Span) -> Span | None:
        if self._lost_at is None or span.since >= self._lost_at:
            return span
        if span.until <= self._lost_at:
            return None
        reason = "there was no room to keep history"
        return replace(span, id=f"{span.id} {self._lost_at}", since=self._lost_at, cause="overload", reason=reason)

    def _pay_debts(self) -> None:
        for key, entry in self._spool.inheritance().items():
            kind, fields = json.loads(entry)
            if kind == "airing":
                self._close_airings([airing_event(fields)])
            else:
                with self._lock:
                    self._add(Item(entry, None, True))
                    self._notes[key] = None
