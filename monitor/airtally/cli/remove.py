"""`airtally remove`."""

from collections.abc import Sequence

import click

from airtally.cli.output import print_json
from airtally.cli.settings import with_settings
from airtally.settings import Settings


@click.command("remove")
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@with_settings
def command(settings: Settings, ids: Sequence[str], as_json: bool) -> None:
    """Stop looking for references. If an id is unknown, none is removed."""
    from airtally.catalogue import Catalogue

    with Catalogue(settings) as catalogue:
        catalogue.remove(ids)
    for id in dict.fromkeys(ids):
        if as_json:
            print_json({"id": id, "outcome": "removed"})
        else:
            click.echo(f"Removed {id}")
