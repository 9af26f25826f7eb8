"""Video files for tests, written through PyAV."""

from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

_QUICK_H264 = {"preset": "veryfast", "crf": "23"}


def write_video(
    path: Path,
    frames: NDArray[np.uint8],
    fps: float | Fraction = 25,
    samples: NDArray[np.float32] | None = None,
    rate: int = 48000,
    codec: str = "libx264",
    *,
    audio_codec: str = "aac",
    pix_fmt: str = "yuv420p",
    options: Mapping[str, str] | None = None,
) -> Path:
    """Write grey `frames` (n, height, width), and mono `samples` if given, in the container that the suffix names.

    `options` go to the video encoder.
    """
    frame_rate = Fraction(fps).limit_denominator(1001)
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, rate=frame_rate)
        assert isinstance(video, av.VideoStream)
        video.height, video.width = frames.shape[1:]
        video.pix_fmt = pix_fmt
        if codec == "libx264":
            video.options = {**_QUICK_H264, **(options or {})}
        else:
            video.bit_rate = round(frames[0].size * frame_rate / 2)
            video.options = dict(options or {})
        audio = None if samples is None else container.add_stream(audio_codec, rate=48000, layout="mono")
        packets = []
        for number, grey in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(np.dstack([grey] * 3), format="rgb24")
            picture.pts, picture.time_base = number, 1 / frame_rate
            packets += video.encode(picture)
        packets += video.encode(None)
        if samples is not None:
            assert isinstance(audio, av.AudioStream)
            sound = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples[None], np.float32), "flt", "mono")
            sound.sample_rate, sound.pts, sound.time_base = rate, 0, Fraction(1, rate)
            packets += [*audio.encode(sound), *audio.encode(None)]
        for packet in sorted(packets, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0)):
            container.mux(packet)
    return path
