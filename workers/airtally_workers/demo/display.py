"""The demo as it runs: a live table in a terminal, plain lines elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from airtally_workers.demo.programme import Item
from airtally_workers.demo.scoreboard import Scoreboard
from airtally_workers.events import LiveAiringEvent


class Display(Protocol):
    def show(self, position_s: float, event: LiveAiringEvent | None) -> None:
        """The station has come this far, and this event, if any, was just recorded."""


@contextmanager
def open_display(console: Console, board: Scoreboard) -> Iterator[Display]:
    if console.is_interactive:
        with Live(console=console, auto_refresh=False) as live:
            yield _LiveTable(live, board)
    else:
        yield _Lines(console, board)


class _Lines:
    def __init__(self, console: Console, board: Scoreboard) -> None:
        self._console, self._board = console, board
        self._coming = sorted(board.items, key=lambda item: item.start_s)

    def show(self, position_s: float, event: LiveAiringEvent | None) -> None:
        while self._coming and self._coming[0].start_s <= position_s:
            item = self._coming.pop(0)
            self._console.out(f"{item.start_s:5.1f} s  {item.channel}  {'plays':>9}  {item.label}")
        if event:
            report = f"{event.event:>9}  {self._board.describe(event)}"
            self._console.out(f"{position_s:5.1f} s  {event.airing.channel}  {report}")


class _LiveTable:
    def __init__(self, live: Live, board: Scoreboard) -> None:
        self._live, self._board = live, board

    def show(self, position_s: float, event: LiveAiringEvent | None) -> None:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1), show_edge=False)
        table.add_column("Time", justify="right", width=6)
        table.add_column("", width=1)
        table.add_column("The station plays")
        table.add_column("Airtally reports", min_width=42)
        for item in self._board.items:
            if not item.start_s:
                table.add_row("", "", item.channel, style="cyan")
            playing = item.start_s <= position_s < item.end_s
            table.add_row(
                f"{position_s if playing else item.start_s:.1f} s",
                ">" if playing else "",
                item.label,
                self._report(item, position_s),
                style="bold" if playing else "dim" if position_s < item.start_s else "",
            )
        self._live.update(table, refresh=True)

    def _report(self, item: Item, position_s: float) -> Text:
        found = self._board.found(item)
        if not found:
            return Text("nothing" if position_s >= item.end_s else "", "dim")
        still_open = any(event.event == "started" for event in found)
        colour = "yellow" if still_open else "green" if self._board.is_right(item) else "red"
        return Text("\n".join(map(self._board.describe, found)), colour)
