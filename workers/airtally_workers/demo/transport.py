"""Made-up television as an MPEG transport stream."""

import io
from fractions import Fraction

import av
import numpy as np
from numpy.typing import NDArray

from airtally_workers.demo.station import Recording

FRAME_RATE = 25
_AT_ONCE = {"flush_packets": "1", "pes_payload_size": "0", "max_interleave_delta": "100000"}
"""A live encoder holds nothing back."""


def televise(frames: NDArray[np.uint8], samples: NDArray[np.float32] | None, rate: int) -> Recording:
    """`frames` are grey, (n, height, width), at `FRAME_RATE`."""
    buffer, parts, ends_s = io.BytesIO(), [], []
    with av.open(buffer, "w", format="mpegts", options=_AT_ONCE) as container:
        video = container.add_stream("mpeg2video", rate=FRAME_RATE)
        assert isinstance(video, av.VideoStream)
        video.height, video.width = frames.shape[1:]
        video.pix_fmt, video.bit_rate = "yuv420p", frames[0].size * FRAME_RATE
        audio = None if samples is None else container.add_stream("mp2", rate=48000, layout="mono")
        for number, grey in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(np.dstack([grey] * 3), format="rgb24")
            picture.pts, picture.time_base = number, Fraction(1, FRAME_RATE)
            container.mux(video.encode(picture))
            first, stop = number * rate // FRAME_RATE, (number + 1) * rate // FRAME_RATE
            if audio and samples is not None and first < len(samples):
                sound = av.AudioFrame.from_ndarray(samples[None, first:stop], format="flt", layout="mono")
                sound.sample_rate, sound.pts, sound.time_base = rate, first, Fraction(1, rate)
                container.mux(audio.encode(sound))
            parts.append(_emptied(buffer))
            ends_s.append((number + 1) / FRAME_RATE)
        container.mux([*video.encode(None), *(audio.encode(None) if audio else ())])
    parts[-1] += _emptied(buffer)
    return Recording(parts, ends_s, "video/mp2t")


def _emptied(buffer: io.BytesIO) -> bytes:
    data = buffer.getvalue()
    buffer.seek(0)
    buffer.truncate()
    return data
