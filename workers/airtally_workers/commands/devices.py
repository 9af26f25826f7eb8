"""`airtally devices`."""

import click

from airtally.cli.output import print_json, print_note, print_table


@click.command("devices")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
def command(as_json: bool) -> None:
    """List the sound cards that can be watched."""
    from airtally_workers.sources.device import list_devices

    columns = ["url", "inputs", "rate", "system"]
    rows = [[f"device:{each.name}", each.inputs, each.rate, each.system] for each in list_devices()]
    if as_json:
        for row in rows:
            print_json(dict(zip(columns, row, strict=True)))
    elif rows:
        print_table(columns, rows)
    else:
        print_note("No sound card can record. One that is in use, or that this user may not open, is not listed.")
