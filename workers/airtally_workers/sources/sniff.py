"""Tells a stream's format from its first bytes, even when they begin in the middle of a frame.

Servers mislabel their streams, and FFmpeg's own probe needs many seconds of a stream joined mid-frame.
"""

import re
from typing import NamedTuple

from airtally.errors import MediaError

_SEARCH_BYTES = 32 * 1024
_MAX_TAG_BYTES = 4 * 1024 * 1024
_FRAMES_IN_A_ROW = 4
_CONTAINERS = {
    "ogg": re.compile(rb"OggS"),
    "flac": re.compile(rb"fLaC"),
    "wav": re.compile(rb"RIFF.{4}WAVE", re.DOTALL),
    "matroska": re.compile(rb"\x1a\x45\xdf\xa3"),
}
_TRANSPORT_STREAM = re.compile(rb"(G.{187}){4}", re.DOTALL)
_PLAYLIST = re.compile(rb"(\xef\xbb\xbf)?\s*(#EXTM3U|\[playlist\]|https?://)", re.IGNORECASE)
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)", re.IGNORECASE)
_MPEG1_LAYER2_KBPS = (0, 32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384, 0)
_MPEG1_LAYER3_KBPS = (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 0)
_MPEG2_KBPS = (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160, 0)
_MPEG1_RATES = (44100, 48000, 32000, 0)
_HEADER_BYTES = 7


class Opening(NamedTuple):
    """FFmpeg's name for the format, and the offset at which to start reading."""

    format: str
    offset: int


def sniff(head: bytes) -> Opening | None:
    """None means that more bytes are needed. Raises `MediaError` once it is clear that this is no audio stream."""
    if _PLAYLIST.match(head):
        raise MediaError("this is a playlist, not a stream: give the address of an MP3, AAC or Ogg stream")
    if _PAGE.match(head):
        raise MediaError("this is a web page, not a stream: give the address that its player plays")
    if _TRANSPORT_STREAM.match(head):
        raise MediaError("this is MPEG-TS, which cannot be watched: give the address of an MP3, AAC or Ogg stream")
    for name, magic in _CONTAINERS.items():
        if magic.match(head):
            return Opening(name, 0)
    offset = first = _tag_bytes(head)
    while (offset := head.find(b"\xff", offset, first + _SEARCH_BYTES)) >= 0:
        if _begins_frames(head, offset):
            return Opening("aac" if _is_adts(head[offset + 1]) else "mp3", offset)
        offset += 1
    if len(head) >= first + 2 * _SEARCH_BYTES:
        raise MediaError("the stream holds no MP3, AAC or Ogg audio")
    return None


def _tag_bytes(head: bytes) -> int:
    if not head.startswith(b"ID3") or len(head) < 10:
        return 0
    return min(_MAX_TAG_BYTES, 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9]))


def _begins_frames(head: bytes, offset: int) -> bool:
    sync = head[offset : offset + 2]
    for _ in range(_FRAMES_IN_A_ROW):
        header = head[offset : offset + _HEADER_BYTES]
        if len(header) < _HEADER_BYTES or not header.startswith(sync):
            return False
        length = _adts_frame_bytes(header) if _is_adts(header[1]) else _mpeg_frame_bytes(header)
        if length <= _HEADER_BYTES:
            return False
        offset += length
    return True


def _is_adts(second_byte: int) -> bool:
    return second_byte & 0xF6 == 0xF0


def _adts_frame_bytes(header: bytes) -> int:
    return (header[3] & 3) << 11 | header[4] << 3 | header[5] >> 5


def _mpeg_frame_bytes(header: bytes) -> int:
    """0 unless this is a header of MPEG audio layer 2 or 3."""
    version, layer = header[1] >> 3 & 3, 4 - (header[1] >> 1 & 3)
    rate = _MPEG1_RATES[header[2] >> 2 & 3]
    if header[1] < 0xE0 or version == 1 or layer not in (2, 3) or not rate:
        return 0
    if version == 3:
        kbps, samples = _MPEG1_LAYER3_KBPS if layer == 3 else _MPEG1_LAYER2_KBPS, 1152
    else:
        kbps, samples = _MPEG2_KBPS, 576 if layer == 3 else 1152
        rate //= 2 if version == 2 else 4
    return samples * 125 * kbps[header[2] >> 4] // rate + (header[2] >> 1 & 1)
