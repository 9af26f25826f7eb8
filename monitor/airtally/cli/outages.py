"""`airtally outages`."""

from collections.abc import Sequence

import click

from airtally.cli.enquiry import Enquiry, with_enquiry

_FIELDS = ("channel", "started_at", "ended_at", "seconds", "ongoing", "cause", "reason")
_COLUMNS = ("Channel", "Start", "End", "Seconds", "Cause", "Reason")


@click.command("outages")
@with_enquiry
def command(enquiry: Enquiry) -> None:
    """List the times when channels were not monitored.

    Outages are cut to --since and --until.
    """
    from airtally.history.outages import Outage, Outages

    def row(outage: Outage) -> Sequence[object]:
        start, end = (enquiry.local(outage.channel, at) for at in (outage.since, outage.until))
        seconds = f"{outage.until - outage.since:.1f}"
        return outage.channel, start, "ongoing" if outage.ongoing else end, seconds, outage.cause, outage.reason

    found = Outages(enquiry.connection, enquiry.now).select(enquiry.selection)
    enquiry.show(found, _FIELDS, _COLUMNS, row, "No outage matches.")
