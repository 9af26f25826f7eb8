"""Reads .pls and .m3u links and HLS playlists (RFC 8216). Nothing is fetched here."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC
from typing import Any
from urllib.parse import urljoin

import m3u8  # type: ignore[import-untyped]

from airtally.errors import MediaError
from airtally.media.tracks import Selection, Track, language_of
from airtally_workers.sources.client import RefusedError, Span

MAX_PLAYLIST_BYTES = 4 * 1024 * 1024
_MAX_SEGMENT_S = 600.0
_ADEQUATE_BPS = 48_000  # Below this, codecs discard the detail that fingerprints are made of.
_AUDIO_CODECS = re.compile(r"mp4a|ac-3|ec-3|opus|flac|mp3|alac", re.IGNORECASE)
_ADEQUATE_LINES = 216
_VIDEO_CODECS = re.compile(r"avc[13]|hvc1|hev1|dvh[1e]|av01|vp09|mp4v", re.IGNORECASE)
_PLS_ENTRY = re.compile(r"^[ \t]*File\d{1,6}[ \t]*=[ \t]*(\S.*?)[ \t]*$", re.IGNORECASE | re.MULTILINE)
_HLS_TAG = re.compile(r"^[ \t]*#EXT-X-(TARGETDURATION|STREAM-INF|MEDIA-SEQUENCE)", re.MULTILINE)


@dataclass(frozen=True)
class Key:
    uri: str
    iv: bytes


@dataclass(frozen=True)
class Resource:
    """`uri` is as the playlist gives it."""

    uri: str
    span: Span | None
    key: Key | None


@dataclass(frozen=True)
class Segment:
    number: int
    media: Resource
    header: Resource | None
    duration_s: float
    aired_at: float | None
    discontinuity: bool
    gap: bool


@dataclass(frozen=True)
class MediaPlaylist:
    url: str
    segments: list[Segment]
    target_s: float
    finished: bool


@dataclass(frozen=True)
class MasterPlaylist:
    """`urls` lead to the wanted sound, cheapest first. `renditions` are the tracks that it was chosen from.

    `picture_urls` lead to the wanted pictures, if those come apart from the sound.
    """

    urls: list[str]
    renditions: list[Track]
    chosen: Track | None
    picture_urls: list[str]


def text_of(body: bytes) -> str:
    return "\n".join(body.decode("utf-8-sig", "replace").splitlines())


def is_hls(text: str) -> bool:
    return bool(_HLS_TAG.search(text))


def parse_links(text: str, url: str) -> list[str]:
    """The addresses in a .pls or .m3u, in order."""
    if text.lstrip().lower().startswith("[playlist]"):
        entries = _PLS_ENTRY.findall(text)
    else:
        entries = [line for line in map(str.strip, text.splitlines()) if line and not line.startswith("#")]
    if not entries:
        raise MediaError("the playlist is empty")
    return [resolve(url, entry) for entry in dict.fromkeys(entries)]


def parse_hls(text: str, url: str, selection: Selection) -> MasterPlaylist | MediaPlaylist:
    if not is_hls(text):
        raise MediaError("the answer is not an HLS playlist")
    with _checked():
        parsed = m3u8.parse(text)
        return _master(parsed, url, selection) if parsed["playlists"] else _media(parsed, url)


def resolve(url: str, uri: str) -> str:
    with _checked():
        return urljoin(url, uri)


@contextmanager
def _checked() -> Iterator[None]:
    """The parser lets through whatever a malformed line makes Python raise, and that would quote the line."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        raise MediaError("the playlist is malformed") from None


def _master(parsed: dict[str, Any], url: str, selection: Selection) -> MasterPlaylist:
    groups: dict[str, list[dict[str, str]]] = {}
    for media in parsed["media"]:
        if media.get("type") == "AUDIO":
            groups.setdefault(media["group_id"], []).append(media)

    def rank(variant: dict[str, Any]) -> tuple[int, ...]:
        info = variant["stream_info"]
        group, bps = groups.get(info.get("audio"), []), info.get("bandwidth", 0)
        mute = not group and "codecs" in info and not _AUDIO_CODECS.search(info["codecs"])
        # The bandwidth counts pictures, which are not fetched where the sound has a playlist of its own.
        apart = any("uri" in media for media in group)
        if selection.pictures and _has_pictures(info):
            lines = _lines(info) or _ADEQUATE_LINES
            return mute, -1, max(0, _ADEQUATE_LINES - lines), lines, bps
        return mute, not apart, not apart and _has_pictures(info), bps if bps >= _ADEQUATE_BPS else 2**62 - bps

    variants = sorted(parsed["playlists"], key=rank)
    first = groups.get(variants[0]["stream_info"].get("audio"), [])
    renditions = [_rendition(media, number) for number, media in enumerate(first)]
    chosen = selection.candidates(renditions)[0] if renditions else None
    uris = []
    for variant in variants:
        group = groups.get(variant["stream_info"].get("audio"), [])
        if chosen is None:
            uris.append(variant["uri"])
        elif chosen.id < len(group) and _rendition(group[chosen.id], chosen.id).language == chosen.language:
            uris.append(group[chosen.id].get("uri", variant["uri"]))
    apart = selection.pictures and uris[0] != variants[0]["uri"]
    pictures = [urljoin(url, each["uri"]) for each in variants if apart and _has_pictures(each["stream_info"])]
    return MasterPlaylist([urljoin(url, uri) for uri in dict.fromkeys(uris)], renditions, chosen, pictures)


def _has_pictures(info: dict[str, Any]) -> bool:
    return bool(_lines(info) or _VIDEO_CODECS.search(info.get("codecs", "")))


def _lines(info: dict[str, Any]) -> int:
    """0 if the variant does not say."""
    lines = info.get("resolution", "").strip('"').lower().partition("x")[2]
    return int(lines) if lines.isdecimal() else 0


def _rendition(media: dict[str, str], number: int) -> Track:
    language, default = language_of(media.get("language")), media.get("default") == "YES"
    return Track("audio", "rendition", number, language, name=media.get("name"), preference=default)


def _media(parsed: dict[str, Any], url: str) -> MediaPlaylist:
    segments: list[Segment] = []
    next_byte = 0
    for number, entry in enumerate((entry for entry in parsed["segments"] if "uri" in entry), parsed["media_sequence"]):
        if not 0 <= entry["duration"] <= _MAX_SEGMENT_S:
            raise RefusedError(f"a segment's length is not between 0 and {_MAX_SEGMENT_S:g} s")
        key, header = _key(entry.get("key"), number), entry.get("init_section")
        span = _span(entry.get("byterange"), next_byte)
        next_byte = sum(span or ())
        # A date is not carried over a discontinuity, where any time may have passed.
        undated = entry["discontinuity"] or (segments and segments[-1].aired_at is None)
        date = entry.get("program_date_time" if undated else "current_program_date_time")
        segments.append(
            Segment(
                number,
                Resource(entry["uri"], span, key),
                Resource(header["uri"], _span(header.get("byterange"), 0), key) if header else None,
                entry["duration"],
                date.replace(tzinfo=date.tzinfo or UTC).timestamp() if date else None,
                entry["discontinuity"],
                bool(entry["gap_tag"]),
            )
        )
    # Origins overstate and understate the target; the segments themselves are the better witness.
    longest_s = max((segment.duration_s for segment in segments), default=0.0)
    target_s = max(longest_s, min(parsed.get("targetduration", 0), 2 * longest_s or _MAX_SEGMENT_S))
    return MediaPlaylist(url, segments, target_s, parsed["is_endlist"])


def _span(byte_range: str | None, next_byte: int) -> Span | None:
    if byte_range is None:
        return None
    length, _, start = byte_range.strip('"').partition("@")
    span = Span(int(start or next_byte), int(length))
    if span.start < 0 or span.length <= 0:
        raise ValueError
    return span


def _key(tag: dict[str, str] | None, number: int) -> Key | None:
    if not tag or tag["method"] == "NONE":
        return None
    if tag["method"] != "AES-128" or tag.get("keyformat", "identity") != "identity":
        raise RefusedError("the stream is protected by DRM or sample encryption; only AES-128 can be read")
    return Key(tag["uri"], (int(tag["iv"], 16) if "iv" in tag else number).to_bytes(16))
