"""Packets to mono samples on an unbroken timeline.

Invariants:
- Every second of the source yields `rate` samples, decodable or not, so later times stay right.
- Samples are the clock. Timestamps only reveal gaps, and only once they have disagreed with the count for a while:
  containers round them, and one corrupt header must not move the rest of the recording.
- The samples do not depend on `batch_s`.
"""

import av
import numpy as np
from av.audio.frame import format_dtypes

from airtally.media.convert import MAX_RATE, MIN_RATE, Converter
from airtally.media.samples import Gap, Samples, to_float

_JITTER_S = 0.04
_CONFIRM_S = 0.5
_MIN_GAP_S = 0.25  # Anything shorter is a drop-out that matching rides over, and is passed on as plain silence.
_MAX_GAP_S = 3600.0  # A longer leap is a new clock, as where two recordings were joined.
_MAX_PACKET_S = 1.0
_CHUNK_SAMPLES = 1 << 16  # Converted at a time: enough to hide Python's overhead, and still within the cache.
_PEAK = 4.0  # Corrupt packets decode to values in the thousands.


def _planes(frame: av.AudioFrame) -> list[Samples]:
    name, count, channels = frame.format.name, frame.samples, frame.layout.nb_channels
    dtype = format_dtypes.get(name, "i8")
    if frame.format.is_planar:
        return [to_float(np.frombuffer(memoryview(plane), dtype, count)) for plane in frame.planes]  # type: ignore[arg-type]
    packed = np.frombuffer(memoryview(frame.planes[0]), dtype, count * channels)  # type: ignore[arg-type]
    return list(to_float(packed).reshape(count, channels).T)


class _Run:
    """Frames of one format that follow each other without a gap."""

    def __init__(self, first: av.AudioFrame, target_rate: int, batch_s: float) -> None:
        self.rate = first.sample_rate
        self.fifo = av.AudioFifo()
        self.chunk = min(_CHUNK_SAMPLES, max(1, int(batch_s * self.rate)))
        self.converter = Converter(self.rate, [channel.name for channel in first.layout.channels], target_rate)

    def convert(self) -> Samples:
        frame = self.fifo.read()
        return np.empty(0, np.float32) if frame is None else self.converter.feed(_planes(frame))


class AudioDecoder:
    """Decodes one audio stream into blocks of about `batch_s` seconds of mono float32 at `rate`.

    Sound that the source lost comes out as silence, in blocks of the type `Gap` if there was much of it.
    """

    def __init__(self, rate: int, batch_s: float = 0.5) -> None:
        self.corrupt_packets = 0
        self.decoded_s = 0.0
        """Sound that was really decoded, counted up to the last gap, change of format or `flush`."""
        self._rate, self._batch_s = rate, batch_s
        self._batch = max(1, int(rate * batch_s))
        self._run: _Run | None = None
        self._tick_s = 0.0
        self._due_s: float | None = None  # The timestamp that the next frame should carry.
        self._doubtful: list[av.AudioFrame] = []  # Frames whose timestamps disagree with it.
        self._lost_s = 0.0  # Lost since the last frame.
        self._elapsed_s = 0.0  # Up to the start of the run.
        self._emitted = 0
        self._parts: list[Samples] = []
        self._part_samples = 0
        self._blocks: list[Samples] = []

    def feed(self, packet: "av.Packet[av.AudioStream]") -> list[Samples]:
        try:
            frames = packet.decode()
        except av.FFmpegError:
            self._lose(packet)
            frames = []
        for frame in frames:
            self._place(frame)
        blocks, self._blocks = self._blocks, []
        return blocks

    def flush(self) -> list[Samples]:
        """All that was held back. Feeding may go on afterwards, even from another connection with another clock."""
        self._settle()
        self._end_run()
        self._fill_lost()
        self._end_block()
        self._due_s = None
        blocks, self._blocks = self._blocks, []
        return blocks

    def _lose(self, packet: "av.Packet[av.AudioStream]") -> None:
        if not packet.size:
            return
        self.corrupt_packets += 1
        if packet.duration and packet.time_base:
            self._settle()
            duration_s = min(max(float(packet.duration * packet.time_base), 0.0), _MAX_PACKET_S)
            self._lost_s += duration_s
            if self._due_s is not None:
                self._due_s += duration_s

    def _place(self, frame: av.AudioFrame) -> None:
        pts, due_s = frame.pts, self._due_s
        if not MIN_RATE <= frame.sample_rate <= MAX_RATE:
            self.corrupt_packets += 1
        elif pts is not None and due_s is None:
            self._tick_s = float(frame.time_base or 0)
            self._due_s = pts * self._tick_s if self._tick_s else None
            self._write(frame)
        elif pts is None or due_s is None or (not self._doubtful and abs(pts * self._tick_s - due_s) <= _JITTER_S):
            if self._doubtful:
                self._settle()
            self._write(frame)
        else:
            self._doubt(frame, pts * self._tick_s - due_s)

    def _doubt(self, frame: av.AudioFrame, ahead_s: float) -> None:
        held_s = sum(held.samples / held.sample_rate for held in self._doubtful)
        if abs(ahead_s - held_s) <= _JITTER_S:
            held, self._doubtful = self._doubtful, []
            for each in [*held, frame]:
                self._write(each)
            return
        self._doubtful.append(frame)
        if held_s >= _CONFIRM_S:
            self._settle()

    def _settle(self) -> None:
        """Believes the timestamps of the doubtful frames, as far as the last of them bears them out."""
        frames, self._doubtful = self._doubtful, []
        if not frames or self._due_s is None:
            return
        held_s = sum(frame.samples / frame.sample_rate for frame in frames[:-1])
        leap_s = (frames[-1].pts or 0) * self._tick_s - held_s - self._due_s
        if 0 < leap_s <= _MAX_GAP_S:
            self._lost_s += leap_s
        self._due_s += leap_s
        for frame in frames:
            self._write(frame)

    def _write(self, frame: av.AudioFrame) -> None:
        if self._lost_s:
            self._end_run()
            self._fill_lost()
        frame.pts = None  # The FIFO would insist on exact timestamps.
        run = self._run or self._begin_run(frame)
        try:
            run.fifo.write(frame)
        except ValueError:  # Another rate, layout or sample format.
            self._end_run()
            run = self._begin_run(frame)
            run.fifo.write(frame)
        if self._due_s is not None:
            self._due_s += frame.samples / run.rate
        if run.fifo.samples >= run.chunk:
            self._add(run.convert())

    def _begin_run(self, first: av.AudioFrame) -> _Run:
        self._run = _Run(first, self._rate, self._batch_s)
        return self._run

    def _end_run(self) -> None:
        run, self._run = self._run, None
        if run is not None:
            self._add(run.convert())
            self._add(run.converter.finish())
            self._elapsed_s += run.fifo.samples_written / run.rate
            self.decoded_s += run.fifo.samples_written / run.rate

    def _fill_lost(self) -> None:
        lost_s, self._lost_s = self._lost_s, 0.0
        self._elapsed_s += lost_s
        # Counted from the start, so that rounding does not add up over many gaps.
        count = max(0, round(self._elapsed_s * self._rate) - self._emitted) if lost_s else 0
        if lost_s < _MIN_GAP_S:
            self._add(np.zeros(count, np.float32))
            return
        self._end_block()
        silence = np.zeros(min(count, max(self._batch, self._rate)), np.float32).view(Gap)
        self._blocks += [silence[: count - start] for start in range(0, count, max(1, len(silence)))]
        self._emitted += count

    def _add(self, samples: Samples) -> None:
        self._parts.append(samples)
        self._part_samples += len(samples)
        self._emitted += len(samples)
        # Conversion holds a little back, and waiting for another whole chunk would double a live stream's delay.
        if self._part_samples >= 0.75 * self._batch:
            self._end_block()

    def _end_block(self) -> None:
        if self._part_samples:
            block = np.concatenate(self._parts)
            if not (block.min() >= -_PEAK and block.max() <= _PEAK):
                np.clip(np.nan_to_num(block, copy=False), -_PEAK, _PEAK, out=block)
            self._blocks.append(block)
        self._parts, self._part_samples = [], 0
