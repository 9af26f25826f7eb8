"""Packets whose place in time is known, to one small frame for each tick, decoding no more than that takes.

A tick is a tenth of a second, counted from the start of the recording. It gets the nearest frame that was decoded.
"""

import math
from collections import deque
from contextlib import suppress

import av

from airtally.core.pictures import FPS, Frames
from airtally.media.shrink import shrink

_UNITS = 1_000_000  # A frame's place travels through the codec as its timestamp, in microseconds.
_MAX_HOLE_S = 2.0  # For longer than this without a frame, there are no pictures.
_MAX_LEAD_S = 0.5  # Tracks seldom begin or end together, so the first and last frames stand in for this long.
_NEAR_S = 0.045
_LARGE_LINES = 400
_REMEMBERED_TICKS = 32


class PictureDecoder:
    def __init__(self) -> None:
        self.ticks: deque[tuple[int, Frames]] = deque()
        """What has been decoded and not yet taken, in order. Ticks without a picture are left out."""
        self.next_tick = 0
        """Every tick before this one is settled."""
        self.decoded = 0
        self._codec: av.VideoCodecContext | None = None
        self._served: deque[int] = deque(maxlen=_REMEMBERED_TICKS)  # Ticks that are sure of a frame near them.
        self._fed_s = self._furthest_s = -math.inf
        self._last: av.VideoFrame | None = None
        self._last_s = -math.inf
        self._lasts_s = 0.0
        self._small: Frames | None = None

    def feed(self, packet: "av.Packet[av.VideoStream]", codec: av.VideoCodecContext, at_s: float | None) -> None:
        """Without `at_s`, the packet is decoded only for the sake of those that refer to it."""
        if codec is not self._codec:
            self._drain()
            self._codec = codec
        if not codec.is_open:
            if not (lines := codec.height or _lines_announced(packet, codec)):
                return  # The stream was joined between key frames, and nothing can be decoded before the next.
            _economise(codec, lines)
        if at_s is not None:
            codec.skip_frame = "DEFAULT" if self._is_needed(at_s) else "NONREF"
        packet.duration = round(duration_s(packet) * _UNITS)
        packet.pts, packet.dts = None if at_s is None else round(at_s * _UNITS), None
        self._decode(packet)

    def finish(self, end_s: float) -> None:
        """Settles the last ticks of a recording whose sound ends at `end_s`."""
        self._drain()
        shown_s = self._last_s + self._lasts_s
        self._show_until(max(shown_s, end_s) if end_s - shown_s <= _MAX_LEAD_S else shown_s)

    def _is_needed(self, at_s: float) -> bool:
        """False if the tick nearest to this frame does without it. The codec then skips it, unless others refer to it.

        Which frames others refer to shows in the order of the timestamps: they are sent ahead of their time.
        """
        if at_s < self._fed_s:
            self._serve(self._fed_s)
        needed = at_s > self._furthest_s or round(at_s * FPS) not in self._served
        if needed:
            self._serve(at_s)
        self._fed_s, self._furthest_s = at_s, max(at_s, self._furthest_s)
        return needed

    def _serve(self, at_s: float) -> None:
        if abs(at_s - (tick := round(at_s * FPS)) / FPS) <= _NEAR_S:
            self._served.append(tick)

    def _drain(self) -> None:
        if self._codec is not None:
            self._decode(None)
        self._codec = None

    def _decode(self, packet: "av.Packet[av.VideoStream] | None") -> None:
        assert self._codec is not None
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError:
            return  # The frames around it stand in, and a longer loss shows as ticks without pictures.
        for frame in frames:
            if frame.pts is not None and (at_s := frame.pts / _UNITS) > self._last_s:
                self._take(frame, at_s)

    def _take(self, frame: av.VideoFrame, at_s: float) -> None:
        if self._last is None:
            self.next_tick = max(self.next_tick, 0 if at_s <= _MAX_LEAD_S else round(at_s * FPS))
        elif at_s - self._last_s > _MAX_HOLE_S + self._lasts_s:
            self._show_until(self._last_s + self._lasts_s)
            self.next_tick = max(self.next_tick, round(at_s * FPS))
        else:
            self._show_until(max((self._last_s + at_s) / 2, min(self._last_s + self._lasts_s, at_s) - 0.5 / FPS))
        self._last, self._last_s, self._small = frame, at_s, None
        self._lasts_s = frame.duration / _UNITS
        self.decoded += 1
        self._show_until(at_s)

    def _show_until(self, end_s: float) -> None:
        while self._last is not None and self.next_tick < end_s * FPS - 1e-4:
            if self._small is None:
                self._small = shrink(self._last)
            self.ticks.append((self.next_tick, self._small))
            self.next_tick += 1


def duration_s(packet: "av.Packet[av.VideoStream]") -> float:
    """Within reason, and a guess if the container does not say."""
    base = packet.time_base
    stated_s = (packet.duration or 0) * base.numerator / base.denominator if base else 0.0
    return stated_s if 0 < stated_s <= 60 else 0.04


def _lines_announced(packet: "av.Packet[av.VideoStream]", codec: av.VideoCodecContext) -> int:
    """Options cannot change once a codec is open, so another is asked for the picture's height. 0 if not told."""
    trial = av.CodecContext.create(codec.name, "r")
    assert isinstance(trial, av.VideoCodecContext)
    trial.thread_count, trial.extradata = 1, codec.extradata
    with suppress(av.FFmpegError):
        trial.decode(packet)
    return trial.height


def _economise(codec: av.VideoCodecContext, lines: int) -> None:
    """What the loop filter smooths is far finer than a pixel of the small frame, unless the picture is small too."""
    codec.thread_count = 1
    if lines >= _LARGE_LINES:
        codec.options = {"skip_loop_filter": "all"}
