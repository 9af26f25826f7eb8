"""Where on the sound's timeline each packet of pictures belongs.

The sound's clock says what a timestamp means. Either track may reach a new clock first, so after a leap of their
timestamps the pictures wait, still compressed, until the sound has leapt too. If it does not, they keep their own time.
"""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import av

from airtally.media.audio import WRAP_S, AudioDecoder
from airtally.media.video import duration_s

_STEP_S = 1.0  # Frames are sent out of order, but never by this much.
_WITNESSES = 3  # Packets that must come before a leap is believed.
_ALONE_S = 10.0
_DRIFT_S = 0.25
_MAX_WAITING_BYTES = 64 * 1024 * 1024
_MAX_FPS = 120


class Coded(NamedTuple):
    packet: "av.Packet[av.VideoStream]"
    codec: av.VideoCodecContext
    stamp_s: float


class Placer:
    def __init__(self, sound: AudioDecoder) -> None:
        self.offset_s = math.nan
        """From the pictures' timestamps to the timeline, give or take whole wraps."""
        self.position_s = 0.0
        """Of the latest packet."""
        self.end_s = 0.0
        """Of the furthest packet."""
        self._sound = sound
        self._waiting: deque[Coded] = deque()
        self._waiting_bytes = 0
        self._next_stamp_s = 0.0
        self._agreed_s = 0.0  # When the two clocks last agreed.

    def add(self, packet: "av.Packet[av.VideoStream]", codec: av.VideoCodecContext) -> None:
        stamp = packet.dts if packet.pts is None else packet.pts
        base = packet.time_base
        stamp_s = self._next_stamp_s if stamp is None or not base else stamp * base.numerator / base.denominator
        self._next_stamp_s = stamp_s + duration_s(packet)
        self._waiting.append(Coded(packet, codec, stamp_s))
        self._waiting_bytes += packet.size

    def take(self, patience_s: float, last: bool = False) -> Iterator[tuple[Coded, float | None]]:
        """The packets that can be placed, each with its position, or with None if its timestamp is damaged."""
        while self._waiting:
            coded, stray = self._waiting[0], False
            if self._follows(coded):
                self._keep_in_step(coded, patience_s)
            elif len(self._waiting) <= _WITNESSES and not last:
                return
            elif self._is_stray(coded):
                stray = True
            elif self._fits_sound(coded, patience_s):
                self.offset_s = self._sound.offset_s
            elif last or self._has_waited(patience_s):
                self._keep_own_time(coded)
            else:
                return
            self._waiting_bytes -= self._waiting.popleft().packet.size
            if not stray:
                self.position_s = self.locate(coded.stamp_s, self.offset_s)
                self.end_s = max(self.end_s, self.position_s + duration_s(coded.packet))
            yield coded, None if stray else self.position_s

    def locate(self, stamp_s: float, offset_s: float) -> float:
        """NaN if the offset is."""
        return self.position_s + math.remainder(stamp_s + offset_s - self.position_s, WRAP_S)

    def _follows(self, coded: Coded) -> bool:
        return abs(self.locate(coded.stamp_s, self.offset_s) - self.position_s) <= _STEP_S

    def _is_stray(self, coded: Coded) -> bool:
        """Whether the packets after this one go on as before it, or it is far from all its neighbours."""
        later = list(islice(self._waiting, 1, 1 + _WITNESSES))
        neighbours_s = [each.stamp_s for each in later]
        if not math.isnan(self.offset_s):
            neighbours_s.append(self.position_s - self.offset_s)
        apart_s = min((abs(math.remainder(each - coded.stamp_s, WRAP_S)) for each in neighbours_s), default=0.0)
        return any(map(self._follows, later)) or apart_s > _ALONE_S + duration_s(coded.packet)

    def _fits_sound(self, coded: Coded, patience_s: float) -> bool:
        at_s = self.locate(coded.stamp_s, self._sound.offset_s)
        onward = math.isnan(self.offset_s) or at_s >= self.position_s - _STEP_S
        return onward and abs(at_s - self._sound.position_s) <= patience_s

    def _keep_in_step(self, coded: Coded, patience_s: float) -> None:
        apart_s = abs(math.remainder(self._sound.offset_s - self.offset_s, WRAP_S))
        if apart_s <= _DRIFT_S or (
            self.position_s - self._agreed_s > 2 * _STEP_S
            and abs(self.locate(coded.stamp_s, self._sound.offset_s) - self._sound.position_s) <= min(patience_s, 3)
        ):
            self.offset_s, self._agreed_s = self._sound.offset_s, self.position_s

    def _has_waited(self, patience_s: float) -> bool:
        return (
            abs(self._waiting[-1].stamp_s - self._waiting[0].stamp_s) >= patience_s
            or len(self._waiting) > _MAX_FPS * patience_s
            or self._waiting_bytes > _MAX_WAITING_BYTES
        )

    def _keep_own_time(self, coded: Coded) -> None:
        if math.isnan(self.offset_s):
            # What an edit list cuts from the start has negative timestamps.
            self.offset_s = self._sound.position_s - (0.0 if coded.packet.is_discard else coded.stamp_s)
        elif not 0 < self.locate(coded.stamp_s, self.offset_s) - self.position_s <= self._sound.max_gap_s:
            self.offset_s = max(self.end_s, self._sound.position_s) - coded.stamp_s
