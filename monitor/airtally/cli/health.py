"""`airtally health`."""

from collections.abc import Sequence

import click

from airtally.cli.enquiry import Enquiry, with_enquiry

_FIELDS = ("channel", "at", "state", "cause", "reason")
_COLUMNS = ("Channel", "Time", "State", "Cause", "Reason")


@click.command("health")
@with_enquiry
def command(enquiry: Enquiry) -> None:
    """List the changes of each channel's state."""
    from airtally.history.health import Change, Health

    def row(change: Change) -> Sequence[object]:
        return change.channel, enquiry.local(change.channel, change.at), change.state, change.cause, change.reason

    enquiry.show(Health(enquiry.connection).select(enquiry.selection), _FIELDS, _COLUMNS, row, "No change matches.")
