"""Logs on stderr, as text or JSON Lines. They hold no secrets, do not flood, and never make their writer wait."""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

from airtally.cli.output import printable
from airtally.history.times import rfc3339
from airtally.secrets import redact
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.metrics import Metrics
from airtally_workers.outlet import Outlet, write_line

LogFormat = Literal["text", "json"]

_BURST, _PERIOD_S = 10, 60.0
_MAX_WAITING = 1000
_MAX_LENGTH = 8000
_SHORTEST_SECRET = 6
"""Anything shorter, such as `128` or `live`, is masked only where it stands in a URL."""
_CLOSE_S = 1.0


@dataclass
class _Period:
    began_at: float
    count: int = 0


class FloodFilter(logging.Filter):
    """Passes a burst a minute from each line of code. The next to pass says how many were `suppressed`."""

    def __init__(self) -> None:
        super().__init__()
        self._periods: dict[tuple[str, str, int], _Period] = {}
        self._lock = threading.Lock()

    def filter(self, record: logging.LogRecord) -> bool:
        with self._lock:
            period = self._periods.setdefault((record.name, record.pathname, record.lineno), _Period(record.created))
            if not 0 <= record.created - period.began_at < _PERIOD_S:
                record.suppressed = getattr(record, "suppressed", 0) + max(0, period.count - _BURST)
                period.began_at, period.count = record.created, 0
            period.count += 1
            return period.count <= _BURST


class LogFormatter(logging.Formatter):
    def __init__(self, form: LogFormat) -> None:
        super().__init__()
        self._form = form
        self._current: set[str] = set()
        self._secrets: list[str] = []

    def hide(self, channels: Sequence[ChannelConfig]) -> None:
        """Masks these channels' secrets even outside a URL, as where FFmpeg quotes a server's answer."""
        before = self._current  # Channels that were just removed may still be logging.
        self._current = {secret for channel in channels for secret in _secrets_of(channel)}
        self._secrets = sorted(before | self._current, key=len, reverse=True)

    def format(self, record: logging.LogRecord) -> str:
        message = redact(super().format(record))
        for secret in self._secrets:
            message = message.replace(secret, "***")
        at, message, suppressed = rfc3339(record.created), message[:_MAX_LENGTH], getattr(record, "suppressed", 0)
        if self._form == "json":
            entry = {"at": at, "level": record.levelname.lower(), "logger": record.name, "pid": record.process}
            return json.dumps(entry | {"message": message} | ({"suppressed": suppressed} if suppressed else {}))
        source = "FFmpeg: " if record.name.startswith("libav") else ""
        more = f" ({suppressed} more like this were left out)" if suppressed else ""
        lines = "\n    ".join(map(printable, message.split("\n")))
        return f"{at} {record.levelname} {source}{lines}{more}"


class _StderrHandler(logging.Handler):
    def __init__(self, metrics: Metrics) -> None:
        super().__init__()
        self._dropped = metrics.dropped_events.labels("log")
        self.outlet = Outlet("log", self._write, _MAX_WAITING)

    def emit(self, record: logging.LogRecord) -> None:
        if not self.outlet.put(self.format(record)):
            self._dropped.inc()

    def _write(self, lines: list[str]) -> None:
        for line in lines:
            try:
                write_line(sys.stderr.fileno(), line, sys.stderr.encoding)
            except OSError:
                self._dropped.inc()


@contextmanager
def logging_to(handler: logging.Handler) -> Iterator[None]:
    """Sends warnings, and Airtally's own notes, through a `FloodFilter` to this handler."""
    handler.addFilter(FloodFilter())
    logging.captureWarnings(True)
    logging.getLogger("airtally_workers").setLevel(logging.INFO)
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        logging.captureWarnings(False)


@contextmanager
def logging_to_stderr(formatter: LogFormatter, metrics: Metrics) -> Iterator[None]:
    handler = _StderrHandler(metrics)
    handler.setFormatter(formatter)
    try:
        with logging_to(handler):
            yield
    finally:
        handler.outlet.close(_CLOSE_S)


def _secrets_of(channel: ChannelConfig) -> set[str]:
    found = [*channel.headers.values(), *(value.rpartition(" ")[2] for value in channel.headers.values())]
    for parts in (urlsplit(url) for url in channel.urls if "://" in url):
        found += [parts.password or parts.username or "", *re.findall(r"=([^&;]+)", f"{parts.path}&{parts.query}")]
        if parts.scheme.startswith("rtmp"):
            found.append(parts.path.rpartition("/")[2])
    return {form for secret in found for form in (secret, unquote(secret)) if len(form) >= _SHORTEST_SECRET}
