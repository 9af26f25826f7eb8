"""Tells a stream's format from its first bytes, even when they begin in the middle of a frame.

Servers mislabel their streams, and FFmpeg's own probe needs many seconds of a stream joined mid-frame. None of these
formats can refer to another file or address.
"""

import re
from typing import NamedTuple

from airtally.errors import MediaError
from airtally.media.frames import find_frames, tag_bytes
from airtally.media.transport import SYNC

FRAMES = "frames"
"""Bare MP3, MP2 or AAC. The other formats go by FFmpeg's names."""

_SEARCH_BYTES = 64 * 1024
_MIN_BYTES = 2048  # Enough to see a transport stream, which would otherwise be mistaken for the frames inside it.
_CONTAINERS = {
    "ogg": rb"OggS",
    "flac": rb"fLaC",
    "wav": rb"(RIFF|RF64).{4}WAVE",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "mp4": rb"\0.{3}(ftyp|styp|moov)",
    "flv": rb"FLV\x01",
    "nut": rb"nut/multimedia",
    "mpeg": rb"\0\0\x01\xba",
    "ac3": rb"\x0b\x77.{3}[\x00-\x57]",
    "eac3": rb"\x0b\x77.{3}[\x58-\x87]",
}
_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXT|\[playlist\]|https?://)", re.IGNORECASE)
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|MPD)", re.IGNORECASE)


class Opening(NamedTuple):
    format: str
    offset: int


def is_playlist(head: bytes) -> bool:
    return bool(_PLAYLIST.match(head))


def refuse_page(head: bytes) -> None:
    if _PAGE.match(head):
        if b"<MPD" in head[:_MIN_BYTES]:
            raise MediaError("this is DASH, which is not read directly: pipe the stream in through standard input")
        raise MediaError("this is a web page, not a stream: give the address that its player plays")


def sniff(head: bytes, whole: bool = False) -> Opening | None:
    """None means that more bytes are needed. Raises `MediaError` once it is clear that this is no audio stream."""
    if is_playlist(head):
        raise MediaError("this is a playlist where a stream should be")
    refuse_page(head)
    first = 0
    while tag := tag_bytes(head, first):
        first += tag
    body = head[first : first + _SEARCH_BYTES]
    for name, magic in _CONTAINERS.items():
        if re.match(magic, body, re.DOTALL):
            return Opening(name, first)
    if whole or len(body) >= _MIN_BYTES:
        at, form = find_frames(body)
        if packets := SYNC.search(body, 0, at + _MIN_BYTES if form else len(body)):
            return Opening("mpegts", first + packets.start())
        if form:
            return Opening(FRAMES, first + at)
    if len(body) == _SEARCH_BYTES:
        raise MediaError("the stream holds no audio in a known format")
    if whole:
        raise MediaError("the stream ended before any audio came")
    return None
