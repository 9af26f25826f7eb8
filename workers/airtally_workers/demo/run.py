"""Catalogues the programme's references, puts it on air and watches it."""

import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from airtally.catalogue import Catalogue, open_table
from airtally.core.pipeline import Pipeline
from airtally.core.segment import Snapshot
from airtally.errors import AirtallyError
from airtally.settings import Settings
from airtally_workers.demo.display import open_display
from airtally_workers.demo.programme import RATE, Programme, make_programme
from airtally_workers.demo.scoreboard import Scoreboard
from airtally_workers.demo.station import Recording, Station
from airtally_workers.events import Event, LiveAiringEvent
from airtally_workers.metrics import Metrics
from airtally_workers.sources.bytestream import decode_bytes
from airtally_workers.sources.http import HttpSource
from airtally_workers.watcher import Watcher

_CHANNEL = "demo-fm"
_REFRESH_S = 0.1
_CONNECT_S = 30.0


def run_demo(folder: Path, console: Console) -> Scoreboard:
    """Everything is kept in `folder`: the settings come from neither the environment nor the user's home."""
    settings = Settings(home=folder)
    programme = make_programme()
    recording = Recording.from_samples(programme.air, RATE)
    _catalogue(programme, settings)
    names = [name for references in programme.references.values() for name in references]
    console.out(f"Catalogued three made-up ads and a song: {', '.join(names)}.")
    with open_table(settings) as table, Station({_CHANNEL: recording}) as station:
        _warm_up(table.snapshot(), recording)
        console.out(f"Watching {station.url(_CHANNEL)}, a live MP3 stream, for {recording.seconds:.0f} s.\n")
        events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        watcher = Watcher({_CHANNEL: HttpSource(station.url(_CHANNEL))}, table.snapshot, [events.put], Metrics())
        with ThreadPoolExecutor(1) as pool:
            watching = pool.submit(watcher.run)
            watching.add_done_callback(lambda _: events.put(None))
            try:
                return _follow(station, programme, events, watcher, console)
            finally:
                watcher.stop()
                watching.result()


def _catalogue(programme: Programme, settings: Settings) -> None:
    with Catalogue(settings) as catalogue:
        for kind, references in programme.references.items():
            for name, samples in references.items():
                catalogue.add_samples(samples, RATE, id=name, kind=kind)


def _warm_up(snapshot: Snapshot, recording: Recording) -> None:
    """A first run compiles the matcher as it goes, which must not happen while the station is on air."""
    pipeline, frames = Pipeline(snapshot, _CHANNEL), iter(recording.frames)
    for samples in decode_bytes(lambda _: next(frames, b""), snapshot.model.rate):
        pipeline.feed(samples)
    pipeline.finish()


def _follow(
    station: Station, programme: Programme, events: queue.SimpleQueue[Event | None], watcher: Watcher, console: Console
) -> Scoreboard:
    if not station.wait_for_listeners(1, _CONNECT_S):
        raise AirtallyError("The demo could not connect to its own station. Does a firewall block 127.0.0.1?")
    board = Scoreboard(programme.items, station.go_on_air())
    with open_display(console, board) as display:
        while True:
            try:
                event = events.get(timeout=_REFRESH_S)
            except queue.Empty:
                display.show(station.position_s, None)
                continue
            if event is None:
                return board
            if isinstance(event, LiveAiringEvent):
                board.record(event)
                display.show(station.position_s, event)
            elif event.state == "down":
                watcher.stop()
