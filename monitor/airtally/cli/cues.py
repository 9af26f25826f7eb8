"""`airtally cues`."""

from collections.abc import Sequence

import click

from airtally.cli.enquiry import Enquiry, with_enquiry

_FIELDS = ("channel", "takes_effect_at", "kind", "event_id", "duration_s", "description", "raw")
_COLUMNS = ("Channel", "Time", "Kind", "Event", "Seconds", "Description")


@click.command("cues")
@with_enquiry
def command(enquiry: Enquiry) -> None:
    """List the SCTE-35 break cues that channels carried."""
    from airtally.history.cues import Cues
    from airtally.history.logged import LoggedCue

    def row(cue: LoggedCue) -> Sequence[object]:
        seconds = None if cue.duration_s is None else f"{cue.duration_s:.1f}"
        time = enquiry.local(cue.channel, cue.takes_effect_at)
        return cue.channel, time, cue.kind, cue.event_id, seconds, cue.description

    enquiry.show(Cues(enquiry.connection).select(enquiry.selection), _FIELDS, _COLUMNS, row, "No cue matches.")
