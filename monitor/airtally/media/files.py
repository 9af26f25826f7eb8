"""The sound of a file, block by block."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Discard

from airtally.errors import MediaError
from airtally.media.audio import AudioDecoder
from airtally.media.samples import Gap, Samples

_BLOCK_S = 30
_MAX_LEAD_S = 60


def read_audio(path: str | os.PathLike[str], rate: int) -> Iterator[Samples]:
    """Yields the file's main sound track as mono float32 at `rate`, in blocks of up to about 30 s.

    The first sample is the start of the recording. Sound missing from the middle comes as silence, in blocks of the
    type `Gap`. Raises `MediaError`, possibly after some blocks if the file is readable only in part.
    """
    with _open(Path(path)) as container:
        stream = _choose_track(container, path)
        if lead := round(_lead_s(container, stream) * rate):
            yield np.zeros(lead, np.float32).view(Gap)
        decoder = AudioDecoder(rate, _BLOCK_S)
        fault = None
        try:
            for packet in container.demux(stream):
                if blocks := decoder.feed(packet):
                    yield from blocks
        except IndexError:
            pass  # PyAV raises this after the last packet if a stream appeared in mid-file.
        except av.FFmpegError as error:
            fault = error
        blocks = decoder.flush()
        if not decoder.decoded_s:
            raise MediaError(f"{path} holds no sound that can be decoded.") from fault
        yield from blocks
        if fault:
            raise MediaError(f"{path} cannot be read beyond {decoder.decoded_s:.1f} s: {fault.strerror}.") from fault


def _open(path: Path) -> InputContainer:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise MediaError(f"{path} is a folder, not a file.")
        if stat.S_ISREG(status.st_mode) and not status.st_size:
            raise MediaError(f"{path} is empty.")
        # The prefix keeps a name such as "concat:a.mp3" a name; the whitelist keeps a playlist off the network.
        options = {"protocol_whitelist": "file", "pattern_type": "none"}
        return av.open(f"file:{path.absolute()}", container_options=options, metadata_errors="replace")
    except FileNotFoundError as error:
        raise MediaError(f"{path} does not exist.") from error
    except OSError as error:
        raise MediaError(f"{path} cannot be read: {error.strerror}.") from error
    except av.FFmpegError as error:
        raise MediaError(f"{path} is damaged, or is not sound or video in a known format.") from error


def _choose_track(container: InputContainer, path: str | os.PathLike[str]) -> av.AudioStream:
    if not container.streams.audio:
        raise MediaError(f"{path} has no sound track.")
    tracks = [track for track in container.streams.audio if track.codec_context is not None]
    if not tracks:
        raise MediaError(f"{path} has sound in a format that cannot be decoded.")
    # A multiplex may announce tracks that carry nothing, and then their rate is unknown.
    chosen = max(tracks, key=lambda track: (track.rate > 0, av.stream.Disposition.default in track.disposition))
    for stream in container.streams:
        if stream is not chosen:
            stream.discard = Discard.all
    chosen.codec_context.thread_count = 1
    return chosen


def _lead_s(container: InputContainer, stream: av.AudioStream) -> float:
    """How long after the pictures the sound begins. Players count time from whichever comes first."""
    if container.start_time is None or stream.start_time is None or stream.time_base is None:
        return 0.0
    lead_s = float(stream.start_time * stream.time_base) - container.start_time / av.time_base
    return lead_s if 0 < lead_s <= _MAX_LEAD_S else 0.0
