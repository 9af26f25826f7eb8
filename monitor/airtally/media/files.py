"""The sound of a file, block by block."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from airtally.errors import MediaError
from airtally.media.audio import AudioDecoder
from airtally.media.demux import Demuxer
from airtally.media.samples import Gap, Samples
from airtally.media.tracks import Selection, TrackError
from airtally.media.transport import TransportSplitter

_BLOCK_S = 30
_CHUNK_BYTES = 256 * 1024
_MAX_LEAD_S = 60


def read_audio(path: str | os.PathLike[str], rate: int) -> Iterator[Samples]:
    """Yields the file's main sound track as mono float32 at `rate`, in blocks of up to about 30 s.

    The first sample is the start of the recording. Sound missing from the middle comes as silence, in blocks of the
    type `Gap`. Raises `MediaError`, possibly after some blocks if the file is readable only in part.
    """
    decoder, fault = AudioDecoder(rate, _BLOCK_S), None
    with _open(Path(path)) as container:
        if not container.streams.audio:
            raise MediaError(f"{path} has no sound track.")
        try:
            yield from _demux(Path(path), container, decoder, rate)
        except MediaError as error:
            fault = error
    blocks = decoder.flush()
    if not decoder.decoded_s:
        raise MediaError(f"{path} holds no sound that can be decoded{f': {fault}' if fault else ''}.") from fault
    yield from blocks
    if fault:
        raise MediaError(f"{path} cannot be read beyond {decoder.decoded_s:.1f} s: {fault}.") from fault


def _demux(path: Path, container: InputContainer, decoder: AudioDecoder, rate: int) -> Iterator[Samples]:
    demuxer, form = Demuxer(decoder, Selection()), container.format.name
    stream = _announced_track(path, container) if form == "mpegts" and path.is_file() else None
    # A pipe cannot be read twice, and only FFmpeg can guess what a transport stream without tables holds.
    in_links = stream is not None or (form == "ogg" and path.is_file())
    if lead := round(_lead_s(container, stream or demuxer.choose(container)) * rate):
        yield np.zeros(lead, np.float32).view(Gap)
    yield from demuxer.links(form, _chunks(path)) if in_links else demuxer.container(container)


def _announced_track(path: Path, container: InputContainer) -> av.AudioStream | None:
    """The stream that the tables lead to."""
    pids: list[int] = []
    splitter = TransportSplitter(Selection(), lambda _, chosen: pids.append(chosen.id))
    try:
        if not any(map(splitter.feed, _chunks(path))):
            splitter.finish()
    except TrackError:
        return None
    return next((stream for stream in container.streams.audio if stream.id == pids[0]), None)


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except OSError as error:
        raise MediaError(error.strerror) from error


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


def _lead_s(container: InputContainer, stream: av.AudioStream) -> float:
    """How long after the pictures the sound begins. Players count time from whichever comes first."""
    if container.start_time is None or stream.start_time is None or stream.time_base is None:
        return 0.0
    lead_s = float(stream.start_time * stream.time_base) - container.start_time / av.time_base
    return lead_s if 0 < lead_s <= _MAX_LEAD_S else 0.0
