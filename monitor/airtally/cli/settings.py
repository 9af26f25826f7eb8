"""The options that every command shares."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from airtally.settings import Settings


def with_settings(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --config, --home and --redis-url, and passes the keyword argument `settings` in their place."""

    @click.option(
        "--config",
        type=click.Path(path_type=Path),
        metavar="FILE",
        envvar="AIRTALLY_CONFIG",
        help="A TOML file of settings and channels.  [env: AIRTALLY_CONFIG]",
    )
    @click.option(
        "--home",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder that holds the catalogue.  [env: AIRTALLY_HOME]",
    )
    @click.option("--redis-url", metavar="URL", help="Keep the table in this Redis.  [env: AIRTALLY_REDIS_URL]")
    @functools.wraps(command)
    def run(*arguments: Any, config: Path | None, home: Path | None, redis_url: str | None, **options: Any) -> Any:
        return command(
            *arguments, settings=Settings.from_environment(config, home=home, redis_url=redis_url), **options
        )

    return run
