"""Catalogues the programme's references, puts it on air and watches it."""

import queue
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.console import Console

from airtally.catalogue import Catalogue, open_table
from airtally.errors import AirtallyError
from airtally.settings import Settings
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.demo.compiling import compiling_meanwhile
from airtally_workers.demo.display import open_display
from airtally_workers.demo.programme import RADIO, RATE, TELEVISION, Programme, make_programme
from airtally_workers.demo.scoreboard import Scoreboard
from airtally_workers.demo.station import Station
from airtally_workers.events import Checkpoint, Event, HealthEvent, LiveAiringEvent
from airtally_workers.metrics import Metrics
from airtally_workers.pool.warm_up import WarmTable, warm_up
from airtally_workers.watcher import Watcher

_REFRESH_S = 0.1
_CONNECT_S = 30.0

_Reports = queue.SimpleQueue[Event | Checkpoint | None]


def run_demo(folder: Path, console: Console) -> Scoreboard:
    """Everything is kept in `folder`: the settings come from neither the environment nor the user's home."""
    settings = Settings(home=folder)
    with compiling_meanwhile():
        programme = make_programme()
        _catalogue(programme, settings)
    names = [*programme.films, *(name for references in programme.sounds.values() for name in references)]
    console.out(f"Catalogued three made-up ads and a song: {', '.join(names)}.")
    with open_table(settings) as table, Station(programme.air) as station:
        warm_up(table.snapshot().model)
        WarmTable(table.snapshot).snapshot()
        console.out(f"Watching two live streams for {programme.air[RADIO].seconds:.0f} s:")
        console.out(f"  {station.url(RADIO)}  radio, MP3\n  {station.url(TELEVISION)}  television, MPEG-TS\n")
        events: _Reports = queue.SimpleQueue()
        watcher = Watcher(table.snapshot, events.put, Metrics(), folder)
        watcher.apply([ChannelConfig(name, station.url(name)) for name in programme.air])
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
        for name, film in programme.films.items():
            path = settings.home / f"{name}.ts"
            path.write_bytes(b"".join(film.frames))
            (addition,) = catalogue.add(path)
            if addition.error:
                raise AirtallyError(addition.error)
        for kind, references in programme.sounds.items():
            for name, samples in references.items():
                catalogue.add_samples(samples, RATE, id=name, kind=kind)


def _follow(station: Station, programme: Programme, events: _Reports, watcher: Watcher, console: Console) -> Scoreboard:
    if not station.wait_for_listeners(len(programme.air), _CONNECT_S):
        raise AirtallyError("The demo could not connect to its own station. Does a firewall block 127.0.0.1?")
    board = Scoreboard(programme.items, station.go_on_air())
    on_air = set(programme.air)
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
            elif isinstance(event, HealthEvent) and event.state == "down":
                on_air.discard(event.channel)
                if not on_air:
                    watcher.stop()
