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

    A model is for sound or for pictures, and the other medium keeps its own. Without --model, a medium on the
    default model moves to this release's.
    """
    from airtally.catalogue import Catalogue
    from airtally.models import load_model

    with Catalogue(settings) as catalogue, progress("Reindexing", 1) as advance:
        catalogue.reindex(None if model is None else load_model(model), advance=advance)
        references = catalogue.references()
        in_use = {"model": catalogue.model("audio").id}
        if any("video" in reference.media for reference in references):
            in_use["video_model"] = catalogue.model("video").id
    count = len(references)
    if as_json:
        print_json({**in_use, "references": count})
    else:
        coded_by = " and, for pictures, ".join(f"model {id}" for id in in_use.values())
        click.echo(f"The table holds {count} reference{'s' * (count != 1)}, coded by {coded_by}.")
