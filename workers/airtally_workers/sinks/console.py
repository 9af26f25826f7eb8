"""Events on stdout, for programs or for people."""

from datetime import datetime

from airtally.cli.output import print_json, print_table, printable
from airtally.core.airing import Airing
from airtally_workers.events import Event, HealthEvent, event_record


def print_record(event: Event) -> None:
    print_json(event_record(event))


class LinePrinter:
    """One line an event, in local time. An airing's lines are dated by its start or its end, not by their printing."""

    def __init__(self, channel_width: int) -> None:
        self._channel_width = channel_width

    def __call__(self, event: Event) -> None:
        if isinstance(event, HealthEvent):
            at, channel, word, detail = event.at, event.channel, str(event.state), event.reason or ""
        else:
            airing = event.airing
            at = event.ended_at if event.event == "ended" else event.started_at
            channel, word, detail = airing.channel, event.event, f"{airing.kind} {_names(airing)}"
            if event.event == "ended":
                detail += f", {airing.end - airing.start:.1f} s, {verdict(airing)}"
        time = f"{datetime.fromtimestamp(at):%Y-%m-%d %H:%M:%S}"
        print_table([printable(f"{time}  {channel:{self._channel_width}}  {word:10}  {detail}")], [])


def verdict(airing: Airing) -> str:
    if airing.complete:
        return "complete"
    return f"{'not heard whole' if airing.complete is None else 'incomplete'} ({airing.coverage:.0%})"


def _names(airing: Airing) -> str:
    names = " = ".join((airing.reference, *airing.aliases))
    if title := airing.metadata.get("title"):
        names += f' "{title}"'
    return f"{names} (under an ad)" if airing.within else names
