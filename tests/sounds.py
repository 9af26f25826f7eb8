"""Seeded sounds, and files that hold them."""

from pathlib import Path

import av
import numpy as np

from airtally.synth import music, speech, spot

__all__ = ["music", "speech", "spot", "write"]

_CODECS = {
    ".aac": "aac",
    ".ac3": "ac3",
    ".aiff": "pcm_s16be",
    ".flac": "flac",
    ".m4a": "aac",
    ".mka": "flac",
    ".mp2": "mp2",
    ".mp3": "libmp3lame",
    ".mp4": "aac",
    ".ogg": "libopus",
    ".opus": "libopus",
    ".ts": "mp2",
    ".wav": "pcm_s16le",
    ".wma": "wmav2",
}
_LAYOUTS = {1: "mono", 2: "stereo", 6: "5.1"}


def write(path, samples, rate, *, codec=None, bit_rate=None, cover=False, gap=None, options=None) -> Path:
    """Encodes floats of shape (samples,) or (samples, channels) as the suffix suggests, and returns the path.

    `cover` attaches a picture. `gap` is a (start_s, end_s) whose packets are left out, as by a failing recorder.
    `options` go to the muxer.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    planes = np.ascontiguousarray(np.atleast_2d(np.asarray(samples, np.float32).T))
    layout = _LAYOUTS[len(planes)]
    codec = codec or _CODECS[path.suffix.lower()]
    muxer = "mp4" if path.suffix == ".m4a" else None  # The default for .m4a takes no picture.
    with av.open(f"file:{path}", "w", muxer, container_options=options or {}) as container:
        stream = container.add_stream(codec, rate=48000 if "opus" in codec else rate, layout=layout)
        stream.codec_context.thread_count = 1
        stream.codec_context.options = {"strict": "experimental", "aac_coder": "fast"}
        stream.bit_rate = bit_rate or min(64000, 3 * rate) * len(planes)
        if cover:
            _attach_cover(container)
        container.start_encoding()
        for frame in [*_frames(planes, layout, rate), None]:
            for packet in stream.encode(frame):
                if not (gap and gap[0] <= packet.pts * packet.time_base < gap[1]):
                    container.mux(packet)
    return path


def _frames(planes, layout, rate):
    for start in range(0, planes.shape[1], 4096):
        frame = av.AudioFrame.from_ndarray(planes[:, start : start + 4096].copy(), "fltp", layout)
        frame.sample_rate, frame.pts = rate, start
        yield frame


def _attach_cover(container):
    stream = container.add_stream("png", width=16, height=16, pix_fmt="rgb24")
    stream.disposition = av.stream.Disposition.attached_pic
    picture = av.VideoFrame.from_ndarray(np.full((16, 16, 3), 128, np.uint8), "rgb24")
    container.mux([*stream.encode(picture), *stream.encode(None)])
