"""`airtally watch`"""

from pathlib import Path

import click

from airtally.cli.settings import with_settings
from airtally.settings import Settings


@click.command("watch")
@click.argument("streams", metavar="[[NAME=]URL]...", nargs=-1)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Serve /metrics and /healthz on this port.")
@click.option("--host", metavar="ADDRESS", help="Where that port listens.  [default: 127.0.0.1]")
@click.option("--processes", type=click.IntRange(1), metavar="N", help="Worker processes.  [default: one a core]")
@click.option("--log-format", type=click.Choice(["text", "json"]), help="Of the log on stderr.  [default: text]")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
@with_settings
def command(streams: tuple[str, ...], as_json: bool, settings: Settings, **flags: object) -> None:
    """Name every airing on live channels, as it happens.

    Channels are given as arguments, or in a file that is reloaded when it changes. A URL is an HTTP(S), HLS, RTSP,
    RTMP or UDP address, device:NAME for a sound card, or - for standard input. Runs until Ctrl-C or SIGTERM.

    \b
    airtally watch kiss=http://radio.example/stream.mp3 --port 9400
    airtally watch --config channels.toml
    """
    from airtally.config_file import read_bytes
    from airtally_workers.config import Config, parse_channels, parse_config
    from airtally_workers.reloader import require_channels
    from airtally_workers.watching import Options, watch

    path: Path | None = click.get_current_context().params["config"]
    config = parse_config(path, read_bytes(path)) if path else Config()
    options = Options(as_json, **{**config.watch, **{name: flag for name, flag in flags.items() if flag is not None}})
    if streams and config.channels:
        raise click.UsageError(f"Give channels either as arguments or in {path}, not both.")
    if streams:
        config, path = Config(tuple(parse_channels(streams))), None
    elif path:
        require_channels(path, config)
    else:
        raise click.UsageError("Give channels as [NAME=]URL, or with --config FILE.")
    watch(config, path, settings, options)
