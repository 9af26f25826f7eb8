"""Whatever an HTTP(S) address leads to: Icecast, Shoutcast, MPEG-TS, a .pls or .m3u link, or HLS.

What it is, is told by its bytes, since servers' labels and suffixes are often wrong.
"""

from collections.abc import Generator, Iterator
from contextlib import closing

from airtally.errors import MediaError
from airtally.media.sniff import is_playlist, refuse_page
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources import STALL_S
from airtally_workers.sources.bookmark import Bookmark
from airtally_workers.sources.client import Client
from airtally_workers.sources.demux import decode_bytes, selection_of
from airtally_workers.sources.hls import HlsConnection
from airtally_workers.sources.icy import IcySplitter
from airtally_workers.sources.playlists import MAX_PLAYLIST_BYTES, is_hls, parse_links, text_of
from airtally_workers.sources.response import Response
from airtally_workers.sources.signal import Signal, StalledError, Title

_HEAD_BYTES = 16
_MAX_REQUESTS = 8  # On the way from the address to a stream.
_PLAYLIST_TYPES = ("mpegurl", "scpls")


class HttpSource:
    """A `Source`."""

    def __init__(self, url: str, channel: ChannelConfig | None = None, stall_s: float = STALL_S) -> None:
        self._url, self._channel, self._stall_s = url, channel, stall_s
        self._bookmark = Bookmark()
        self._finished_file: tuple[int, str] | None = None
        self._stalled_link: str | None = None

    def __call__(self, rate: int) -> Generator[Signal, None, None]:
        with closing(Client(self._url, self._channel.headers if self._channel else {}, self._stall_s)) as client:
            links = [self._url]
            for _ in range(_MAX_REQUESTS):
                link, began = links.pop(0), False
                try:
                    for signal in self._open(client, link, links, rate):
                        began = True
                        yield signal
                except MediaError as error:
                    if isinstance(error, StalledError):
                        self._stalled_link = link
                    if began or not links:
                        raise
                if began or not links:
                    return
        raise MediaError(f"the playlist leads to no stream within {_MAX_REQUESTS} requests")

    def _open(self, client: Client, link: str, links: list[str], rate: int) -> Iterator[Signal]:
        """Plays the link, or puts those that it lists at the front of `links`."""
        response, url = client.open(link, {"Icy-Metadata": "1"})
        with client.explained():
            head = response.read(_HEAD_BYTES)
        labelled = (
            response.headers.get_content_type().endswith(_PLAYLIST_TYPES) and head.isascii() and b"\0" not in head
        )
        if not (is_playlist(head) or labelled or response.headers["Content-Encoding"] == "gzip"):
            yield from self._play(client, response, head, rate)
            return
        text = text_of(client.read_rest(response, head, MAX_PLAYLIST_BYTES, 2 * self._stall_s))
        if is_hls(text):
            hls = HlsConnection(client, self._bookmark, selection_of(self._channel), rate, self._stall_s)
            yield from hls.play(text, url)
        else:
            refuse_page(text.encode())
            # A mirror that hangs goes last, or every reconnection would wait for it.
            links[:0] = sorted(parse_links(text, url), key=lambda entry: entry == self._stalled_link)

    def _play(self, client: Client, response: Response, head: bytes, rate: int) -> Iterator[Signal]:
        stamp = response.headers["ETag"] or response.headers["Last-Modified"]
        file = (response.length, stamp) if response.length and stamp else None
        if file and file == self._finished_file:
            # Playing it again would count each of its airings again.
            raise MediaError("this is a file, not a live stream, and it was heard to its end")
        icy, title = _icy(response), None

        def read(count: int) -> bytes:
            nonlocal head
            with client.explained():
                while data := head or response.read_live(count):
                    head = b""
                    if audio := icy.feed(data) if icy else data:
                        return audio
            return b""

        for block in decode_bytes(read, rate, self._channel, self._stall_s):
            if icy and icy.title is not None and icy.title != title:
                yield Title(title := icy.title)
            yield block
        if not response.length:
            self._finished_file = file


def _icy(response: Response) -> IcySplitter | None:
    interval = response.headers.get("icy-metaint", "0").strip()
    if not (interval.isascii() and interval.isdigit() and len(interval) < 10):
        raise MediaError("the server's icy-metaint header is not a number of bytes")
    return IcySplitter(int(interval)) if int(interval) else None
