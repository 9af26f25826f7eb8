"""`airtally watch`"""

import logging
from contextlib import ExitStack

import click

from airtally.cli.output import print_note
from airtally.cli.settings import with_settings
from airtally.settings import Settings
from airtally_workers.config import parse_channels


@click.command("watch")
@click.argument("streams", metavar="[NAME=]URL...", nargs=-1, required=True)
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Serve Prometheus metrics on this port.")
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Where that port listens.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON Lines.")
@with_settings
def command(streams: tuple[str, ...], port: int | None, host: str, as_json: bool, settings: Settings) -> None:
    """Name every airing on live streams, as it happens.

    Each URL is an HTTP(S) or Icecast stream of MP3, AAC or Ogg. Runs until Ctrl-C or SIGTERM.

    \b
    airtally watch kiss=http://radio.example/stream.mp3 --port 9400
    """
    channels = parse_channels(streams)

    from airtally.catalogue import open_table
    from airtally_workers.endpoint import serve_metrics
    from airtally_workers.metrics import Metrics
    from airtally_workers.signals import stopping_on_signals
    from airtally_workers.sinks import Sink
    from airtally_workers.sinks.console import LinePrinter, print_record
    from airtally_workers.sources.http import HttpSource
    from airtally_workers.watcher import Watcher

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    metrics = Metrics()
    sinks: list[Sink] = []
    with ExitStack() as stack:
        table = stack.enter_context(open_table(settings))
        if port is not None:
            print_note(f"Metrics: {stack.enter_context(serve_metrics(metrics.registry, host, port))}")
        if settings.redis_url:
            from airtally_workers.sinks.redis_stream import RedisStream

            sinks.append(stack.enter_context(RedisStream(settings.redis_url, settings.redis_prefix, metrics)))
        sinks.append(print_record if as_json else LinePrinter(max(len(channel.name) for channel in channels)))
        sources = {channel.name: HttpSource(channel.url) for channel in channels}
        watcher = Watcher(sources, table.snapshot, sinks, metrics)
        with stopping_on_signals(watcher.stop):
            watcher.run()
