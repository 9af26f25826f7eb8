"""The tables by which an MPEG transport stream says what it holds (ISO/IEC 13818-1 2.4.4, ETSI EN 300 468).

PyAV shows neither programmes nor streams that appear after opening, so the tables are read here.
"""

import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

from airtally.media.tracks import CUES, Track, language_of

PACKET_BYTES = 188
_PAT_PID, _SDT_PID, _NULL_PID = 0, 0x11, 0x1FFF
_PAT, _PMT, _SDT = 0, 2, 0x42
_REGISTRATION, _LANGUAGE, _SERVICE = 0x05, 0x0A, 0x48
_DESCRIPTION = b"\x03"  # The audio type of a commentary for the blind.
_PATIENCE = 10  # Repeats of one programme's map, after which the others are taken to be absent.
_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_TYPES = {
    0x01: ("video", "mpeg1video"),
    0x02: ("video", "mpeg2video"),
    0x03: ("audio", "mpeg audio"),
    0x04: ("audio", "mpeg audio"),
    0x0F: ("audio", "aac"),
    0x10: ("video", "mpeg4"),
    0x11: ("audio", "aac_latm"),
    0x15: ("data", "timed_id3"),
    0x1B: ("video", "h264"),
    0x24: ("video", "hevc"),
    0x33: ("video", "vvc"),
    0x81: ("audio", "ac3"),
    0x86: ("data", CUES),
    0x87: ("audio", "eac3"),
}
_DESCRIBED = {
    0x56: ("subtitle", "teletext"),
    0x59: ("subtitle", "dvb"),
    0x6A: ("audio", "ac3"),
    0x7A: ("audio", "eac3"),
    0x7B: ("audio", "dts"),
}
_REGISTERED = {b"AC-3": "ac3", b"EAC3": "eac3", b"Opus": "opus", b"BSSD": "s302m", b"DTS1": "dts", b"DTS2": "dts"}


def payload(packet: bytes) -> bytes:
    if not packet[3] & 0x10:
        return b""
    return packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]


class Tables:
    """Follows the tables as they change. A section that fails its checksum is ignored."""

    def __init__(self) -> None:
        self.pids = {_PAT_PID, _SDT_PID}
        """Those whose packets `feed` wants."""
        self._partial: dict[int, bytes] = {}
        self._association: dict[int, dict[int, int]] = {}  # By section: the PID of each programme's map.
        self._map_pids: dict[int, int] = {}
        self._maps: dict[int, bytes] = {}
        self._repeats: dict[int, int] = {}
        self._names: dict[int, str] = {}

    @property
    def complete(self) -> bool:
        """A multiplex that was filtered may announce programmes whose maps never come."""
        return bool(self._maps) and (len(self._maps) == len(self._map_pids) or max(self._repeats.values()) >= _PATIENCE)

    def feed(self, pid: int, packet: bytes) -> bool:
        """True if the tracks may have changed."""
        data, held = payload(packet), self._partial.pop(pid, b"")
        if packet[1] & 0x40 and data:
            ended = self._gather(pid, held + data[1 : 1 + data[0]]) if held else False
            self._partial.pop(pid, None)
            return self._gather(pid, data[1 + data[0] :]) or ended
        return self._gather(pid, held + data) if held else False

    def tracks(self) -> list[Track]:
        return [
            replace(_track(entry), programme=number, name=self._names.get(number))
            for number in self._map_pids
            for entry in _entries(self._maps.get(number, b""))
        ]

    def announcement(self, tracks: Sequence[Track]) -> bytes:
        """The packets that open a stream which holds only these tracks of one programme."""
        assert tracks[0].programme is not None
        listed = {_pid(entry, 1): entry for entry in _entries(self._maps[tracks[0].programme])}
        entries = {track.id: listed[track.id] for track in tracks}
        map_pid = next(pid for pid in count(0x20) if pid not in entries)
        # Without this registration, FFmpeg takes the type of cues for one of Blu-ray's kinds of sound.
        about = b"\x05\x04CUEI" if any(track.codec == CUES for track in tracks) else b""
        head = (0xE000 | _NULL_PID).to_bytes(2) + (0xF000 | len(about)).to_bytes(2) + about
        association = _packets(_PAT_PID, _PAT, b"\0\1" + (0xE000 | map_pid).to_bytes(2))
        return association + _packets(map_pid, _PMT, head + b"".join(entries.values()))

    def _gather(self, pid: int, data: bytes) -> bool:
        changed = False
        while data and data[0] != 0xFF:
            if len(data) < 3 or len(data) < (size := 3 + _length(data, 1)):
                self._partial[pid] = data
                break
            section, data = data[:size], data[size:]
            if size >= 12 and section[5] & 1 and checksum(section[:-4]) == section[-4:]:
                changed |= self._take(pid, section[:-4])
        return changed

    def _take(self, pid: int, section: bytes) -> bool:
        number, body = int.from_bytes(section[3:5]), section[8:]
        if section[0] == _PMT and self._map_pids.get(number) == pid:
            was_complete, before = self.complete, self._maps.get(number)
            self._maps[number], self._repeats[number] = body, self._repeats.get(number, 0) + 1
            return body != before or self.complete != was_complete
        if (pid, section[0]) == (_PAT_PID, _PAT):
            return self._associate(section[6], section[7], body)
        if (pid, section[0]) == (_SDT_PID, _SDT):
            names = {number: name for number, name in _service_names(body) if number in self._map_pids}
            changed = not names.items() <= self._names.items()
            self._names |= names
            return changed
        return False

    def _associate(self, part: int, last_part: int, body: bytes) -> bool:
        listed = {int.from_bytes(body[at : at + 2]): _pid(body, at + 2) for at in range(0, len(body) - 3, 4)}
        listed.pop(0, None)  # The network's table, not a programme.
        if self._association.get(part) == listed:
            return False
        self._association = {n: pids for n, pids in (self._association | {part: listed}).items() if n <= last_part}
        before = self._map_pids
        self._map_pids = {number: pid for _, pids in sorted(self._association.items()) for number, pid in pids.items()}
        self._maps = {n: body for n, body in self._maps.items() if self._map_pids.get(n) == before[n]}
        self._repeats = dict.fromkeys(self._maps, 0)
        self.pids = {_PAT_PID, _SDT_PID, *self._map_pids.values()}
        return True


def _pid(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2]) & 0x1FFF


def _length(data: bytes, at: int) -> int:
    return int.from_bytes(data[at : at + 2]) & 0xFFF


def checksum(data: bytes) -> bytes:
    """MPEG's CRC is zlib's with every byte mirrored and no final inversion."""
    return (zlib.crc32(data.translate(_REVERSED)) ^ 0xFFFFFFFF).to_bytes(4, "little").translate(_REVERSED)


def _records(body: bytes, at: int) -> Iterator[bytes]:
    """Five bytes that end in the length of the descriptors which follow: a map's streams, or the services."""
    while at + 5 <= len(body):
        end = at + 5 + _length(body, at + 3)
        yield body[at:end]
        at = end


def _entries(programme_map: bytes) -> Iterator[bytes]:
    return _records(programme_map, 4 + _length(programme_map, 2))


def _descriptors(record: bytes) -> dict[int, bytes]:
    found, at = {}, 5
    while at + 2 <= len(record):
        found[record[at]] = record[at + 2 : at + 2 + record[at + 1]]
        at += 2 + record[at + 1]
    return found


def _track(entry: bytes) -> Track:
    descriptors = _descriptors(entry)
    registered = _REGISTERED.get(descriptors.get(_REGISTRATION, b"")[:4])
    unknown = ("audio", registered) if registered else ("data", f"type 0x{entry[0]:02x}")
    kind, codec = _TYPES.get(entry[0]) or next((_DESCRIBED[tag] for tag in descriptors if tag in _DESCRIBED), unknown)
    label = descriptors.get(_LANGUAGE, b"")
    language = language_of(label[:3].decode("ascii", "replace").lower())
    return Track(kind, codec, _pid(entry, 1), language, preference=-(label[3:4] == _DESCRIPTION))


def _service_names(body: bytes) -> Iterator[tuple[int, str]]:
    for record in _records(body, 3):
        if len(service := _descriptors(record).get(_SERVICE, b"")) > 2:
            # Bytes below the space select a character set.
            name = service[3 + service[1] :].lstrip(bytes(range(32)))
            yield int.from_bytes(record[:2]), name.decode("utf-8", "replace")


def _packets(pid: int, table: int, body: bytes) -> bytes:
    section = bytes([table]) + (0xB000 | len(body) + 9).to_bytes(2) + b"\0\1\xc1\0\0" + body
    data, room = b"\0" + section + checksum(section), PACKET_BYTES - 4
    return b"".join(
        b"G" + ((not at) << 14 | pid).to_bytes(2) + bytes([0x10 | n % 16]) + data[at : at + room].ljust(room, b"\xff")
        for n, at in enumerate(range(0, len(data), room))
    )
