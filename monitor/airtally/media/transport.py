"""Cuts the chosen tracks out of an MPEG transport stream, and follows them when a PID or a codec changes."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from airtally.errors import MediaError
from airtally.media.psi import PACKET_BYTES, Tables, payload
from airtally.media.tracks import Selection, Track, TrackError

SYNC = re.compile(rb"G(?:(?:.{187}G){4}|(?:.{191}G){4}|(?:.{203}G){4})", re.DOTALL)
"""Five packets in a row. Blu-ray's and some receivers' are longer than the standard's."""
_STRIDES = (188, 192, 204)
_SYNC_BYTE = 0x47
_MAX_HELD_PACKETS = 64_000  # A second and a half of a full satellite multiplex.
_RIVAL_PACKETS = 400  # Of a lesser track, after which the best one is taken to be announced but empty.
_MAX_PES_PACKETS = 400

Packets = NDArray[np.uint8]


def _pids(packets: Packets) -> NDArray[np.int32]:
    """-1 for a packet that the receiver marked as damaged."""
    pids = (packets[:, 1].astype(np.int32) & 0x9F) << 8 | packets[:, 2]
    return np.where(pids < 0x2000, pids, -1)


class TransportSplitter:
    """Bytes in; out come the bytes of streams that hold only the chosen tracks, with None before each new one.

    Until the tables say which track it is, packets are held back, so that none of its sound is lost.
    """

    def __init__(self, selection: Selection, found: Callable[[Sequence[Track], Track], None]) -> None:
        self._selection, self._found = selection, found
        self._tables = Tables()
        self._rest = b""
        self._stride = 0
        self._held: list[Packets] = []
        self._held_counts = np.zeros(0, np.intp)
        self._track: Track | None = None
        self._passed: list[tuple[int, str]] = []  # The PID and codec of that track and of its companions.
        self._choosing = True
        self._announcement = b""
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes | None]:
        out: list[bytes | None] = []
        for packets in self._align(data):
            pids, start = _pids(packets), 0
            while start < len(packets):
                change = self._next_change(packets, pids, start)
                end = len(packets) if change is None else change + 1
                if self._choosing:
                    self._hold(packets[start:end], pids[start:end])
                elif self._track:
                    out.append(self._own(packets[start:end], pids[start:end]))
                self._choosing |= change is not None
                if self._choosing:
                    out += self._choose(last_chance=sum(map(len, self._held)) > _MAX_HELD_PACKETS)
                start = end
        return [part for part in out if part != b""]

    def finish(self) -> list[bytes | None]:
        return self._choose(last_chance=True) if self._choosing else []

    def segment(self, data: bytes) -> list[bytes]:
        """Whole streams for one piece of a longer one. A PES packet that it cuts short waits for the next piece."""
        links = [self._announcement + self._unfinished]
        self._rest, self._unfinished = b"", b""
        for part in [*self.feed(data), *self.finish()]:
            if part is None:
                links.append(b"")
            else:
                links[-1] += part
        if self._track and (cut := _unfinished_at(links[-1], self._track.id)) < len(links[-1]):
            tail = np.frombuffer(links[-1], np.uint8, offset=cut).reshape(-1, PACKET_BYTES)
            own = _pids(tail) == self._track.id
            links[-1], self._unfinished = links[-1][:cut] + bytes(tail[~own]), bytes(tail[own])
        return links

    def interrupt(self) -> None:
        """The next piece does not follow from the last."""
        self._unfinished = b""

    def _align(self, data: bytes) -> list[Packets]:
        data, at, runs = self._rest + data, 0, []
        while len(data) - at >= (self._stride or PACKET_BYTES):
            if not self._stride or data[at] != _SYNC_BYTE:
                if not (match := SYNC.search(data, at)):
                    at, self._stride = max(at, len(data) - 4 * max(_STRIDES)), 0
                    break
                at, self._stride = match.start(), len(match[0]) // 4
            count = (len(data) - at) // self._stride
            rows = np.frombuffer(data, np.uint8, count * self._stride, at).reshape(count, self._stride)
            if len(lost := np.flatnonzero(rows[:, 0] != _SYNC_BYTE)):
                count = int(lost[0])
            runs.append(rows[:count, :PACKET_BYTES])
            at += count * self._stride
        self._rest = data[at:]
        return runs

    def _next_change(self, packets: Packets, pids: NDArray[np.int32], start: int) -> int | None:
        wanted = np.zeros(0x2001, np.bool_)
        wanted[list(self._tables.pids)] = True
        for at in (start + np.flatnonzero(wanted[pids[start:]])).tolist():
            if self._tables.feed(int(pids[at]), packets[at].tobytes()):
                return int(at)
        return None

    def _hold(self, packets: Packets, pids: NDArray[np.int32]) -> None:
        counts = np.bincount(pids[pids >= 0], minlength=0x2000)
        self._held_counts = self._held_counts + counts if self._held else counts
        self._held.append(packets)

    def _own(self, packets: Packets, pids: NDArray[np.int32]) -> bytes:
        assert self._track is not None
        own, clear = pids == self._track.id, packets[:, 3] < 0x80
        if np.count_nonzero(own) >= 4 and not clear[own].any():
            raise MediaError(f"the {'sound' if self._track.kind == 'audio' else 'picture'} is scrambled")
        for pid, _ in self._passed[1:]:
            own |= pids == pid
        return bytes(packets[own & clear])

    def _choose(self, last_chance: bool) -> list[bytes | None]:
        tracks = self._tables.tracks()
        if not (track := self._pick(tracks, last_chance)):
            return []
        out: list[bytes | None] = []
        chosen = [track, *self._selection.companions(tracks, track)]
        if (passed := [(each.id, each.codec) for each in chosen]) != self._passed:
            self._announcement, self._passed = self._tables.announcement(chosen), passed
            out += [None, self._announcement]
        self._track, self._choosing = track, False
        self._found(tracks, track)
        held, self._held, self._held_counts = self._held, [], np.zeros(0, np.intp)
        return out + [self._own(packets, _pids(packets)) for packets in held]

    def _pick(self, tracks: list[Track], last_chance: bool) -> Track | None:
        """None if it is too early to say."""
        selection, known = self._selection, {track.programme for track in tracks}
        if selection.programme is None and self._track and self._track.programme in known:
            selection = replace(selection, programme=self._track.programme)
        if not (last_chance or self._tables.complete or selection.programme in known):
            return None
        if not tracks:
            raise TrackError("the transport stream does not say what it holds: its programme tables are missing")
        try:
            candidates = selection.candidates(tracks)
        except TrackError:
            # Sound that was there may be left out of one version of the map and be back in the next.
            if last_chance or not self._track:
                raise
            return None
        for track in candidates:
            if self._track and (track.id, track.programme) == (self._track.id, self._track.programme):
                return track
        counts = [int(self._held_counts[track.id]) if self._held else 0 for track in candidates]
        if len(candidates) == 1 or counts[0] or last_chance or max(counts) >= _RIVAL_PACKETS:
            return next((track for track, count in zip(candidates, counts, strict=True) if count), candidates[0])
        return None


def _unfinished_at(stream: bytes, pid: int) -> int:
    """Where the PID's last PES packet begins if it is shorter than it says; otherwise the end."""
    size = 0
    for at in range(len(stream) - PACKET_BYTES, -1, -PACKET_BYTES)[:_MAX_PES_PACKETS]:
        if int.from_bytes(stream[at + 1 : at + 3]) & 0x1FFF != pid:
            continue
        data = payload(stream[at : at + PACKET_BYTES])
        size += len(data)
        if stream[at + 1] & 0x40:
            return at if data.startswith(b"\0\0\1") and size < 6 + int.from_bytes(data[4:6]) else len(stream)
    return len(stream)
