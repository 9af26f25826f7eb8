"""Recordings in the forms that stations send, made with ffmpeg from the television test's air."""

from pathlib import Path
from typing import NamedTuple

from tests.sounds import spot, write

from benchmarks.processes import run

_FFMPEG = "ffmpeg", "-v", "error"
_RATE = 22050


class Form(NamedTuple):
    """Only `made_s` are encoded, which is slow; they are then repeated to fill `seconds`."""

    name: str
    filters: str
    encoder: str
    kilobits: int
    made_s: int
    seconds: int

    @property
    def bytes_a_second(self) -> int:
        """Of the whole multiplex, which is padded to a constant rate."""
        return (self.kilobits + 600) * 125


HD = Form("720p H.264 at 3 Mb/s", "scale=1280:720", "libx264 -preset veryfast -crf 10 -c:a aac", 3000, 20, 180)
FULL_HD = Form(
    "1080i H.264 at 6 Mb/s",
    "scale=1920:1080",
    "libx264 -preset veryfast -crf 10 -flags +ildct+ilme -c:a ac3",
    6000,
    6,
    60,
)
SD = Form(
    "576i MPEG-2 at 4 Mb/s", "scale=720:576,setdar=16/9", "mpeg2video -bf 2 -flags +ildct+ilme -c:a mp2", 4000, 20, 180
)


def record(form: Form, air: Path, folder: Path) -> tuple[Path, Path]:
    """A recording with stereo sound, and the piece that it repeats."""
    piece, whole = folder / "piece.mkv", folder / "air.ts"
    sound = write(folder / "sound.wav", spot(1, form.made_s, _RATE), _RATE)
    # The air is small and smooth. Grain gives the encoder something to spend its bits on, as a camera's would.
    pictures = f"-vf {form.filters},noise=alls=5:allf=t -c:v {form.encoder} -g 50"
    rates = f"-b:v {form.kilobits}k -maxrate {form.kilobits}k -bufsize {form.kilobits // 2}k -ar 48000 -ac 2 -b:a 128k"
    run(*_FFMPEG, "-i", air, "-i", sound, *f"-t {form.made_s} {pictures} {rates}".split(), piece)
    muxing = f"-t {form.seconds} -c copy -muxrate {8 * form.bytes_a_second}"
    run(*_FFMPEG, "-stream_loop", "-1", "-i", piece, *muxing.split(), whole)
    return whole, piece
