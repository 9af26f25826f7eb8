"""Which channels to watch. A URL may hold secrets, so no message here repeats one."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from airtally.errors import AirtallyError

_EXAMPLE = "kiss=http://radio.example/stream.mp3"


@dataclass(frozen=True)
class ChannelConfig:
    name: str
    url: str = field(repr=False)


def parse_channels(arguments: Sequence[str]) -> list[ChannelConfig]:
    """Read `[NAME=]URL` arguments. Without a name, a channel is called after its host, port and path."""
    channels: dict[str, ChannelConfig] = {}
    for number, argument in enumerate(arguments, 1):
        try:
            channel = _parse_channel(argument)
        except ValueError as error:
            raise AirtallyError(f"Channel {number} {error}. Give [NAME=]URL, such as {_EXAMPLE}") from None
        if channel.name in channels:
            raise AirtallyError(f"Two channels are called {channel.name!r}. Give each its own name with NAME=URL.")
        channels[channel.name] = channel
    return list(channels.values())


def _parse_channel(argument: str) -> ChannelConfig:
    named = "=" in argument.partition("://")[0]
    name, url = argument.split("=", 1) if named else ("", argument)
    if named and not name.strip():
        raise ValueError("has an empty name")
    try:
        parts = urlsplit(url)
        host, _ = (parts.hostname or "").encode("idna"), parts.port
    except ValueError:
        raise ValueError("has a malformed host or port (percent-encode any / ? # in a password)") from None
    if parts.scheme not in ("http", "https"):
        raise ValueError("is not an http:// or https:// address (`airtally scan` reads files)")
    if not host:
        raise ValueError("has no host")
    if not named:
        if "@" in parts.path:
            raise ValueError("needs a name, since its path may hold part of a password")
        # Servers put session tokens after a semicolon, as well as in the query.
        name = parts.netloc.rpartition("@")[2] + unquote(parts.path.partition(";")[0]).rstrip("/")
    if any(character < " " or "\x7f" <= character <= "\x9f" or "\ud800" <= character <= "\udfff" for character in name):
        raise ValueError("has a control character or invalid text in its name")
    return ChannelConfig(name, url)
