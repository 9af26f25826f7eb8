"""Decodes a stream of bytes, however they were fetched.

FFmpeg is given the bytes and the name of a format that refers to nothing else. It opens no file and no connection,
so nothing that a server sends can make it do so.
"""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager

import av
import numpy as np
from numpy.typing import NDArray

from airtally.errors import MediaError
from airtally.media.audio import AudioDecoder
from airtally_workers.sources import BLOCK_S
from airtally_workers.sources.sniff import sniff

_READ_BYTES = 16 * 1024
_OPTIONS = {"probesize": "8192", "analyzeduration": "100000", "protocol_whitelist": "none"}
_MAX_BYTES_WITHOUT_AUDIO = 8 * 1024 * 1024

_turn = threading.RLock()
"""Held by the one thread that is decoding. PyAV gives up the GIL several times a packet, and hundreds of threads
that pass it around at that rate spend several times more on the passing than on the decoding."""


@contextmanager
def _out_of_turn() -> Iterator[None]:
    """For anything that may wait."""
    _turn.release()
    try:
        yield
    finally:
        _turn.acquire()


def decode_bytes(read: Callable[[int], bytes], rate: int) -> Generator[NDArray[np.float32], None, None]:
    """`read(n)` returns up to n bytes as soon as it has any, returns none at the end, and may raise `MediaError`."""
    head = b""
    while (opening := sniff(head)) is None:
        if not (more := read(_READ_BYTES)):
            raise MediaError("the stream ended before any MP3, AAC or Ogg audio came")
        head += more
    pipe = _Pipe(head[opening.offset :], read)
    del head
    decoder = AudioDecoder(rate, BLOCK_S)
    try:
        with _turn, av.open(pipe, "r", opening.format, container_options=_OPTIONS, metadata_errors="replace") as media:
            if not media.streams.audio:
                raise MediaError("the stream has no audio track")
            for packet in media.demux(media.streams.audio[0]):
                for block in decoder.feed(packet):
                    pipe.bytes_without_audio = 0
                    with _out_of_turn():
                        yield block
    except av.FFmpegError as error:
        pipe.failure = pipe.failure or MediaError(f"the stream cannot be decoded: {error.strerror}")
    yield from decoder.flush()
    if pipe.failure:
        raise pipe.failure


class _Pipe:
    """The file that FFmpeg reads. A failure looks like its end, so that the audio before it is still decoded."""

    def __init__(self, head: bytes, read: Callable[[int], bytes]) -> None:
        self._head = head
        self._read = read
        self.bytes_without_audio = 0
        self.failure: MediaError | None = None

    def read(self, count: int) -> bytes:
        if self._head:
            data, self._head = self._head[:count], self._head[count:]
            return data
        if self.bytes_without_audio > _MAX_BYTES_WITHOUT_AUDIO:
            self.failure = MediaError("the stream no longer holds audio that can be decoded")
        if self.failure:
            return b""
        try:
            with _out_of_turn():
                data = self._read(count)
        except MediaError as error:
            self.failure = error
            return b""
        self.bytes_without_audio += len(data)
        return data
