"""`airtally reindex`."""

import click

from airtally.cli.output import print_json, progress
from airtally.cli.settings import with_settings
from airtally.settings import Settings


@click.command("reindex")
@click.option("--model", metavar="NAME|FILE", help="Move to this model: a shipped one, or one from `airtally train`.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
@with_settings
def command(settings: Settings, model: str | None, as_json: bool) -> None:
    """Rebuild the table, or move the catalogue to another model.

    Without --model, a catalogue on the default model moves to this release's; any other keeps its own.
    """
    from airtally.catalogue import Catalogue
    from airtally.models import load_model

    with Catalogue(settings) as catalogue, progress("Reindexing", 1) as advance:
        in_use = catalogue.reindex(None if model is None else load_model(model), advance=advance)
        count = len(catalogue.references())
    if as_json:
        print_json({"model": in_use.id, "references": count})
    else:
        click.echo(f"The table holds {count} reference{'s' * (count != 1)}, coded by model {in_use.id}.")
