"""`airtally restore`."""

from pathlib import Path

import click

from airtally.cli.output import print_json, print_note
from airtally.cli.settings import with_settings
from airtally.settings import Settings


@click.command("restore")
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace the catalogue and history that are there.")
@click.option("--json", "as_json", is_flag=True, help="Print what was restored as JSON.")
@with_settings
def command(settings: Settings, path: Path, force: bool, as_json: bool) -> None:
    """Bring back a backup, into SQLite or PostgreSQL."""
    from airtally.backup.restoring import restore

    contents = restore(settings, path, overwrite=force)
    if as_json:
        print_json(contents._asdict())
    else:
        print_note(f"Restored {contents}.")
