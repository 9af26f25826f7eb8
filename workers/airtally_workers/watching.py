"""What `airtally watch` runs: a supervisor, joined to the configuration, the history, the sinks and the port."""

import logging
import resource
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from airtally.cli.output import print_note
from airtally.errors import AirtallyError
from airtally.settings import Settings
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.config import Config
from airtally_workers.endpoint import serve
from airtally_workers.events import Event
from airtally_workers.logs import LogFormat, LogFormatter, logging_to_stderr
from airtally_workers.metrics import Metrics
from airtally_workers.pool.job import WatchJob
from airtally_workers.pool.supervisor import Supervisor
from airtally_workers.recorder import Recorder
from airtally_workers.reloader import Reloader
from airtally_workers.signals import calling_on_hangup, stopping_on_signals
from airtally_workers.sinks import Sink
from airtally_workers.sinks.console import Lines, Stdout, json_line

logger = logging.getLogger(__name__)

_DESCRIPTORS = 65536


@dataclass(frozen=True)
class Options:
    as_json: bool = False
    port: int | None = None
    host: str = "127.0.0.1"
    processes: int | None = None
    log_format: LogFormat = "text"


def watch(config: Config, path: Path | None, settings: Settings, options: Options) -> None:
    """Runs until a signal or the end of every source. With a `path`, the channels follow that file."""
    metrics, formatter = Metrics(), LogFormatter(options.log_format)
    with logging_to_stderr(formatter, metrics):
        try:
            _watch(config, path, settings, options, metrics, formatter)
        except AirtallyError as error:
            if options.log_format == "text":
                raise
            logger.critical("%s", error)
            raise SystemExit(1) from None


def _watch(
    config: Config, path: Path | None, settings: Settings, options: Options, metrics: Metrics, formatter: LogFormatter
) -> None:
    _allow_many_descriptors()
    supervisor, lines = Supervisor(WatchJob(settings), metrics, options.processes), Lines()

    def apply(channels: Sequence[ChannelConfig]) -> None:
        formatter.hide(channels)
        lines.configure(channels)
        supervisor.apply(channels)

    def publish(event: Event) -> None:
        metrics.published(event)
        for sink in sinks:
            sink(event)

    def problems() -> list[str]:
        return supervisor.problems() + ([] if recorder.healthy else ["History cannot be stored."])

    apply(config.channels)
    with ExitStack() as stack:
        stack.enter_context(stopping_on_signals(supervisor.stop))
        metrics.tally.put("config_valid", (), 1)
        if path:
            reloader = stack.enter_context(Reloader(path, config, apply, metrics))
            stack.enter_context(calling_on_hangup(reloader.request))
        stdout = stack.enter_context(Stdout(json_line if options.as_json else lines, metrics, supervisor.stop))
        sinks: list[Sink] = [stdout]
        if settings.redis_url:
            from airtally_workers.sinks.redis_stream import RedisStream

            sinks.append(
                stack.enter_context(RedisStream(settings.redis_url, settings.redis_prefix, metrics, settings.home))
            )
        recorder = stack.enter_context(Recorder(settings, publish, metrics))
        if options.port is not None:
            url = stack.enter_context(serve(metrics.registry, problems, options.host, options.port))
            (print_note if options.log_format == "text" else logger.info)(f"Metrics: {url}/metrics")
        supervisor.run(recorder)
    if stdout.closed:
        raise BrokenPipeError


def _allow_many_descriptors() -> None:
    """The usual soft limit of 1,024 is a few hundred channels. Workers inherit the new one."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(hard, _DESCRIPTORS)
    if 0 <= soft < wanted:
        with suppress(ValueError):  # macOS has a lower limit than it admits to; the old one then stays.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
