"""Where a channel is in its HLS stream. It outlives connections, so that no segment is heard twice or skipped."""

import zlib
from collections.abc import Callable
from typing import NamedTuple

from airtally_workers.sources.playlists import MediaPlaylist, Segment

_JOIN_SEGMENTS = 3  # As a player does: nearer the end, a segment may be listed before every cache has it.
_MAX_BEHIND_S = 120.0  # A longer backlog would keep the channel from the present.
_REMEMBERED = 32
_SAME_DATE_S = 0.5


class Due(NamedTuple):
    """The segments to hear next. `missed_s` lies before them, and is None if there is no telling how much."""

    segments: list[Segment]
    missed_s: float | None = 0.0


class Bookmark:
    def __init__(self) -> None:
        self._last: Segment | None = None
        self._checksums: dict[int, int] = {}
        self._first_listed = 0

    def advance(self, segment: Segment, data: bytes | None) -> None:
        if self._last and segment.number <= self._last.number:
            self._checksums.clear()
        self._last = segment
        if data is not None:
            self._checksums[segment.number] = zlib.crc32(data)
        if len(self._checksums) > _REMEMBERED:
            del self._checksums[next(iter(self._checksums))]

    def due(self, playlist: MediaPlaylist, fetch: Callable[[Segment], bytes]) -> Due:
        listed, last = playlist.segments, self._last
        if not listed:
            return Due([])
        if last is None or self._restarted(listed, last, fetch):
            self._first_listed = listed[0].number
            return Due(listed if playlist.finished else listed[-_JOIN_SEGMENTS:], None if last else 0.0)
        self._first_listed = max(self._first_listed, listed[0].number)
        unheard = listed[max(0, last.number + 1 - listed[0].number) :]
        behind_s, skipped = sum(segment.duration_s for segment in unheard[1:]), 0
        while behind_s > _MAX_BEHIND_S and not playlist.finished:
            skipped += 1
            behind_s -= unheard[skipped].duration_s
        return Due(unheard[skipped:], _between_s(last, unheard[skipped]) if unheard else 0.0)

    def _restarted(self, listed: list[Segment], last: Segment, fetch: Callable[[Segment], bytes]) -> bool:
        """Numbers that go back may be a restarted encoder's, or only a cache's stale copy of the playlist."""
        if last.number < listed[0].number:
            return False
        witness = listed[min(last.number - listed[0].number, len(listed) - 1)]
        if witness.number == last.number and _alike(witness, last):
            return False
        if witness.number in self._checksums:
            return zlib.crc32(fetch(witness)) != self._checksums[witness.number]
        return witness.number < self._first_listed


def _alike(one: Segment, other: Segment) -> bool:
    if one.aired_at is not None and other.aired_at is not None:
        return abs(one.aired_at - other.aired_at) < _SAME_DATE_S
    return one.media.uri.partition("?")[0] == other.media.uri.partition("?")[0]


def _between_s(last: Segment, following: Segment) -> float | None:
    count = following.number - last.number - 1
    if not count:
        return 0.0
    if last.aired_at is None or following.aired_at is None:
        missed_s = min(count, 10**6) * last.duration_s
    else:
        missed_s = following.aired_at - last.aired_at - last.duration_s
    return missed_s if 0 <= missed_s <= _MAX_BEHIND_S else None
