"""Takes MPEG-TS out of datagrams, which hold it bare or in RTP (RFC 3550, RFC 2250)."""

import struct
from typing import NamedTuple

_HEADER = struct.Struct("!BBHII")
_SYNC = b"\x47"
_SEQUENCES = 1 << 16
_WINDOW = 8
"""Datagrams that may overtake one before it counts as lost."""
_MAX_LATE = 100
"""A number further back than this means that the sender has started again."""


class Packet(NamedTuple):
    sender: int
    sequence: int
    payload: bytes


def parse(datagram: bytes) -> Packet | None:
    """None unless this is RTP that carries MPEG-TS."""
    if len(datagram) < _HEADER.size or datagram[0] >> 6 != 2:
        return None
    flags, _, sequence, _, sender = _HEADER.unpack_from(datagram)
    start = _HEADER.size + 4 * (flags & 0x0F)
    if flags & 0x10:
        start += 4 + 4 * int.from_bytes(datagram[start + 2 : start + 4])
    end = len(datagram) - (datagram[-1] if flags & 0x20 else 0)
    payload = datagram[start : max(0, end)]
    return Packet(sender, sequence, payload) if payload.startswith(_SYNC) else None


class Unwrapper:
    """Puts RTP back in order, and drops its repeats. Losses show later, in the stream's own timestamps."""

    def __init__(self, is_rtp: bool) -> None:
        self._is_rtp = is_rtp
        self._sender: int | None = None
        self._due = 0
        self._early: dict[int, bytes] = {}

    def feed(self, datagram: bytes) -> bytes:
        # Bare datagrams need not begin at a packet's edge, so one that happens to look like RTP proves nothing.
        packet = parse(datagram)
        if packet and len(packet.payload) % 188 == 0:
            return self._order(packet)
        return datagram if datagram.startswith(_SYNC) or not (self._is_rtp or self._sender is not None) else b""

    def _order(self, packet: Packet) -> bytes:
        ready = []
        behind = (self._due - packet.sequence) % _SEQUENCES
        if packet.sender != self._sender or _MAX_LATE < behind < _SEQUENCES - _MAX_LATE:
            ready = [self._early.pop(sequence) for sequence in sorted(self._early, key=self._ahead)]
            self._sender, self._due = packet.sender, packet.sequence
        elif 0 < behind <= _MAX_LATE:
            return b""
        self._early[packet.sequence] = packet.payload
        if len(self._early) > _WINDOW:
            self._due = min(self._early, key=self._ahead)
        while self._due in self._early:
            ready.append(self._early.pop(self._due))
            self._due = (self._due + 1) % _SEQUENCES
        return b"".join(ready)

    def _ahead(self, sequence: int) -> int:
        return (sequence - self._due) % _SEQUENCES
