"""The one demux loop, for files and for every live source.

FFmpeg fixes a container's streams when it opens it. So bytes are cut into *links*, within which nothing changes, and
each link is opened afresh, while one `AudioDecoder` keeps the time across them all. Given bytes, FFmpeg opens no file
and no connection, so nothing that a server sends can make it do so.
"""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from airtally.errors import MediaError
from airtally.media.audio import AudioDecoder
from airtally.media.frames import Format, FrameSplitter
from airtally.media.ogg import OggSplitter
from airtally.media.samples import Samples
from airtally.media.sniff import FRAMES, Opening, sniff
from airtally.media.tracks import Selection, Track, TrackError, language_of
from airtally.media.transport import TransportSplitter

# A fragment is opened with its header each time, and the edit list would trim each one as if it were the first.
_OPTIONS = {"probesize": "8192", "analyzeduration": "100000", "protocol_whitelist": "none", "ignore_editlist": "1"}
_SHORTEST_LINK_BYTES = 3 * 188  # Anything less is a transport stream's tables alone.
_TELLING_BYTES = 2048
_FRAME_DECODERS = {"mp2": "mp2float", "mp3": "mp3float", "aac": "aac"}

Found = Callable[[Sequence[Track], Track], None]


class DamagedError(MediaError):
    """FFmpeg gave up on the container. The message is its reason."""


class Demuxer:
    """Feeds the chosen sound track to `decoder` and yields its blocks. The caller flushes the decoder at the end.

    `found` is told all the tracks, and the chosen one, whenever they may have changed.
    """

    def __init__(self, decoder: AudioDecoder, selection: Selection, found: Found = lambda tracks, chosen: None) -> None:
        self._decoder, self._selection, self._found = decoder, selection, found
        self._transport = TransportSplitter(selection, found)
        self._frames = FrameSplitter()
        self._codec: av.AudioCodecContext | None = None
        self._codec_key: object = None
        self._segment_format: str | None = None

    def container(self, container: InputContainer, each_packet: Callable[[], None] | None = None) -> Iterator[Samples]:
        """For what FFmpeg has opened itself."""
        return self._decode(container, self.choose(container), each_packet=each_packet)

    def stream(self, chunks: Iterable[bytes]) -> Iterator[Samples]:
        """For bytes of any format that `sniff` knows, in pieces of any size."""
        head, rest, opening = b"", iter(chunks), None
        while opening is None:
            more = next(rest, b"")
            head += more
            opening = sniff(head, whole=not more)
        rest = chain([head[opening.offset :]], rest)
        del head, more
        if opening.format == FRAMES:
            for chunk in rest:
                yield from self._decode_frames(chunk)
        else:
            yield from self.links(opening.format, rest)

    def links(self, form: str, chunks: Iterable[bytes]) -> Iterator[Samples]:
        """For the bytes of a known container."""
        splitter = self._transport if form == "mpegts" else OggSplitter() if form == "ogg" else None
        pipe, damaged = _Pipe(_split(splitter, chunks) if splitter else iter(chunks)), None
        while pipe.next_link():
            try:
                yield from self._decode_link(pipe, form)
                damaged = None
            except DamagedError as error:
                # A link may be cut off within its headers; the next one stands alone.
                if not pipe.at_end_of_link:
                    raise
                damaged = error
            if form == "ogg":
                self._decoder.new_clock()
        if failure := pipe.failure or damaged:
            raise failure

    def segment(self, data: bytes) -> Iterator[Samples]:
        """For one whole piece of a stream, as in HLS. The codec's state carries over from the piece before."""
        # A piece of a frame or two is too short to show its format.
        known = Opening(self._segment_format, 0) if self._segment_format and len(data) < _TELLING_BYTES else None
        opening = known or sniff(data, whole=True)
        assert opening is not None
        self._segment_format = opening.format
        if opening.format == FRAMES:
            # The tag is left on, since a frame begun in the last piece may end between it and the first whole one.
            yield from self._decode_frames(data)
            return
        data = data[opening.offset :]
        for link in self._transport.segment(data) if opening.format == "mpegts" else [data]:
            if len(link) >= _SHORTEST_LINK_BYTES:
                yield from self._decode_link(io.BytesIO(link), opening.format, continued=True)

    def interrupt(self) -> None:
        """The next segment has its own clock and may have its own encoder."""
        self._decoder.new_clock()
        self._transport.interrupt()
        self._frames, self._codec_key = FrameSplitter(), None

    def choose(self, container: InputContainer) -> av.AudioStream:
        tracks = [_track(stream) for stream in container.streams]
        chosen = self._selection.candidates(tracks)[0]
        self._found(tracks, chosen)
        return next(stream for stream in container.streams.audio if tracks[stream.index] is chosen)

    def _decode_link(self, file: "_Pipe | io.BytesIO", form: str, continued: bool = False) -> Iterator[Samples]:
        try:
            container = av.open(file, "r", form, container_options=_OPTIONS, metadata_errors="replace")
        except av.FFmpegError as error:
            raise DamagedError(error.strerror) from error
        with container:
            if form != "mpegts":
                yield from self._decode(container, self.choose(container), continued)
            elif container.streams.audio:
                yield from self._decode(container, container.streams.audio[0], continued)
            else:
                raise DamagedError("the sound track is in an unknown format")

    def _decode(
        self,
        container: InputContainer,
        stream: av.AudioStream,
        continued: bool = False,
        each_packet: Callable[[], None] | None = None,
    ) -> Iterator[Samples]:
        if (codec := stream.codec_context) is None:
            raise TrackError("the sound is in a format that cannot be decoded")
        for other in container.streams:
            if other is not stream:
                other.discard = Discard.all
        key = codec.name, codec.extradata
        if not (continued and key == self._codec_key):
            self._use(codec, key)
        feed, codec_in_use = self._decoder.feed, self._codec
        try:
            for packet in container.demux(stream):
                # The empty packet at the end drains the codec for good.
                if (not continued or packet.size) and (blocks := feed(packet, codec_in_use)):
                    yield from blocks
                if each_packet:
                    each_packet()
        except IndexError:
            pass  # PyAV raises this after the last packet if a stream appeared on the way.
        except av.FFmpegError as error:
            raise DamagedError(error.strerror) from error

    def _decode_frames(self, data: bytes) -> Iterator[Samples]:
        for run in self._frames.feed(data):
            if run.format != self._codec_key:
                self._begin_frames(run.format)
            assert self._codec is not None
            yield from self._decoder.feed_frames(self._codec, run)

    def _begin_frames(self, form: Format) -> None:
        tracks = [Track("audio", form.codec, 0)]
        self._found(tracks, self._selection.candidates(tracks)[0])
        codec = av.CodecContext.create(_FRAME_DECODERS[form.codec], "r")
        assert isinstance(codec, av.AudioCodecContext)
        self._use(codec, form)
        self._decoder.new_clock()

    def _use(self, codec: av.AudioCodecContext, key: object) -> None:
        codec.thread_count = 1
        self._codec, self._codec_key = codec, key


def _track(stream: av.stream.Stream) -> Track:
    context = stream.codec_context
    codec = context.codec.canonical_name if context is not None else "unknown"
    preference = 0
    if isinstance(stream, av.AudioStream) and context is not None:
        # A multiplex may announce tracks that carry nothing, and then their rate is unknown.
        preference = 1 + 2 * (stream.rate > 0) + (Disposition.default in stream.disposition)
    return Track(stream.type, codec, stream.id or stream.index, language_of(stream.language), preference=preference)


def _split(splitter: TransportSplitter | OggSplitter, chunks: Iterable[bytes]) -> Iterator[bytes | None]:
    for chunk in chunks:
        yield from splitter.feed(chunk)
    yield from splitter.finish()


class _Pipe:
    """The file that FFmpeg reads, a link at a time. A failure looks like the end, so the sound before it is decoded."""

    def __init__(self, parts: Iterator[bytes | None]) -> None:
        self._parts = parts
        self._data = io.BytesIO()
        self._ended = False
        self.at_end_of_link = True
        self.failure: MediaError | None = None

    def next_link(self) -> bool:
        while not self.at_end_of_link:
            self._fetch()
        while self.at_end_of_link and not self._ended:
            self._fetch()
        return not self._ended

    def read(self, count: int) -> bytes:
        while not (data := self._data.read(count)) and not self.at_end_of_link:
            self._fetch()
        return data

    def _fetch(self) -> None:
        part = None
        try:
            part = next(self._parts)
        except StopIteration:
            self._ended = True
        except MediaError as error:
            self._ended, self.failure = True, error
        self._data, self.at_end_of_link = io.BytesIO(part or b""), part is None
