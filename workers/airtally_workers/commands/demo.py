"""`airtally demo`"""

import signal
import tempfile
from pathlib import Path

import click

from airtally.errors import AirtallyError


@click.command("demo")
def command() -> None:
    """Watch made-up radio and television, with no set-up.

    Makes a few spots and two stations, serves them on loopback and monitors them. Nothing is downloaded, and
    your catalogue and Redis are left alone.
    """
    from rich.console import Console

    console = Console(highlight=False, markup=False)
    console.out("Getting ready. A first run also compiles the matcher.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the folder is removed.

    from airtally_workers.demo.run import run_demo

    with tempfile.TemporaryDirectory(prefix="airtally-demo-") as folder:
        board = run_demo(Path(folder), console)
    console.out(f"\n{board.summary()}")
    if not all(map(board.is_right, board.items)):
        raise AirtallyError("The demo did not report exactly what its stations played. Please report this as a bug.")
    console.out("\nNow with your own:\n  airtally add spots/\n  airtally watch kiss=http://HOST/stream.mp3")
