"""The one demux loop, for files and for every live source.

FFmpeg fixes a container's streams when it opens it. So bytes are cut into *links*, within which nothing changes, and
each link is opened afresh, while one `SceneDecoder` keeps the time across them all. Given bytes, FFmpeg opens no file
and no connection, so nothing that a server sends can make it do so.
"""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import av
from av.container import InputContainer
from av.stream import DataStream, Discard, Disposition, Stream

from airtally.errors import MediaError
from airtally.media.frames import Format, FrameSplitter
from airtally.media.ogg import OggSplitter
from airtally.media.scenes import Block, SceneDecoder
from airtally.media.sniff import FRAMES, Opening, sniff
from airtally.media.tracks import CUES, Selection, Track, TrackError, language_of
from airtally.media.transport import TransportSplitter

# A fragment is opened with its header each time, and the edit list would trim each one as if it were the first.
_OPTIONS = {"probesize": "8192", "analyzeduration": "100000", "protocol_whitelist": "none", "ignore_editlist": "1"}
_SHORTEST_LINK_BYTES = 3 * 188  # Anything less is a transport stream's tables alone.
_TELLING_BYTES = 2048
_PACKED_STAMP = re.compile(rb"transportStreamTimestamp\0(.{8})", re.DOTALL)  # RFC 8216 3.4.
_FRAME_DECODERS = {"mp2": "mp2float", "mp3": "mp3float", "aac": "aac"}

Found = Callable[[Sequence[Track], Track], None]


class DamagedError(MediaError):
    """FFmpeg gave up on the container. The message is its reason."""


class Demuxer:
    """Feeds the chosen tracks to `decoder` and yields its blocks. The caller flushes the decoder at the end.

    `found` is told all the tracks, and the chosen one, whenever they may have changed.
    """

    def __init__(self, decoder: SceneDecoder, selection: Selection, found: Found = lambda tracks, chosen: None) -> None:
        self._decoder, self._selection, self._found = decoder, selection, found
        self._transport = TransportSplitter(selection, found)
        self._frames = FrameSplitter()
        self._codec: av.AudioCodecContext | None = None
        self._codec_key: object = None
        self._picture_codec: av.VideoCodecContext | None = None
        self._picture_key: object = None
        self._segment_format: str | None = None

    def container(self, container: InputContainer, each_packet: Callable[[], None] | None = None) -> Iterator[Block]:
        """For what FFmpeg has opened itself."""
        return self._decode(container, self.choose(container), each_packet=each_packet)

    def stream(self, chunks: Iterable[bytes]) -> Iterator[Block]:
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

    def links(self, form: str, chunks: Iterable[bytes]) -> Iterator[Block]:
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
                self._decoder.sound.new_clock()
        if failure := pipe.failure or damaged:
            raise failure

    def segment(self, data: bytes) -> Iterator[Block]:
        """For one whole piece of a stream, as in HLS. The codec's state carries over from the piece before."""
        # A piece of a frame or two is too short to show its format.
        known = Opening(self._segment_format, 0) if self._segment_format and len(data) < _TELLING_BYTES else None
        opening = known or sniff(data, whole=True)
        assert opening is not None
        self._segment_format = opening.format
        if opening.format == FRAMES:
            # The tag is left on, since a frame begun in the last piece may end between it and the first whole one.
            start_s = self._decoder.sound.position_s
            yield from self._decode_frames(data)
            if stamp := _PACKED_STAMP.search(data, 0, opening.offset):
                self._decoder.sound.set_clock(start_s - int.from_bytes(stamp[1]) / 90_000)
            return
        data = data[opening.offset :]
        for link in self._transport.segment(data) if opening.format == "mpegts" else [data]:
            if len(link) >= _SHORTEST_LINK_BYTES:
                yield from self._decode_link(io.BytesIO(link), opening.format, continued=True)

    def interrupt(self) -> None:
        """The next segment has its own clock and may have its own encoder."""
        self._decoder.sound.new_clock()
        self._transport.interrupt()
        self._frames, self._codec_key, self._picture_key = FrameSplitter(), None, None

    def choose(self, container: InputContainer) -> list[Stream]:
        """The chosen stream, and then its companions."""
        tracks = [track_of(stream) for stream in container.streams]
        chosen = self._selection.candidates(tracks)[0]
        self._found(tracks, chosen)
        wanted = [chosen, *self._selection.companions(tracks, chosen)]
        return [stream for track in wanted for stream in container.streams if tracks[stream.index] is track]

    def _decode_link(self, file: "_Pipe | io.BytesIO", form: str, continued: bool = False) -> Iterator[Block]:
        try:
            container = av.open(file, "r", form, container_options=_OPTIONS, metadata_errors="replace")
        except av.FFmpegError as error:
            raise DamagedError(error.strerror) from error
        with container:
            if form != "mpegts":
                yield from self._decode(container, self.choose(container), continued)
            elif container.streams.audio or (self._selection.pictures and container.streams.video):
                yield from self._decode(container, list(container.streams), continued)
            else:
                raise DamagedError("the sound track is in an unknown format")

    def _decode(
        self,
        container: InputContainer,
        streams: Sequence[Stream],
        continued: bool = False,
        each_packet: Callable[[], None] | None = None,
    ) -> Iterator[Block]:
        sound = next((stream for stream in streams if isinstance(stream, av.AudioStream)), None)
        picture = next((stream for stream in streams if isinstance(stream, av.VideoStream)), None)
        if picture is not None and picture.codec_context is None:
            picture = None
        if (sound.codec_context if sound is not None else picture) is None:
            raise TrackError(f"the {'picture' if sound is None else 'sound'} is in a format that cannot be decoded")
        cues = [stream for stream in streams if picture and isinstance(stream, DataStream) and stream.name == CUES]
        read = [stream for stream in (sound, picture, *cues) if stream is not None]
        for other in container.streams:
            if other not in read:
                other.discard = Discard.all
        self._prepare(sound, picture, continued)
        decoder, feed, codec = self._decoder, self._decoder.sound.feed, self._codec
        try:
            packets: Iterator[av.Packet[Any]] = container.demux(read)
            for packet in packets:
                if picture is None or packet.stream is sound:
                    # The empty packet at the end drains the codec for good.
                    if (not continued or packet.size) and (blocks := feed(packet, codec)):
                        yield from decoder.add_sound(blocks)
                elif packet.stream is not picture:
                    yield from decoder.add_cue(bytes(packet))
                elif packet.size:
                    assert self._picture_codec is not None
                    yield from decoder.add_picture(packet, self._picture_codec)
                if each_packet:
                    each_packet()
        except IndexError:
            pass  # PyAV raises this after the last packet if a stream appeared on the way.
        except av.FFmpegError as error:
            raise DamagedError(error.strerror) from error

    def _prepare(self, sound: av.AudioStream | None, picture: av.VideoStream | None, continued: bool) -> None:
        if sound is not None:
            key = sound.codec_context.name, sound.codec_context.extradata
            if not (continued and key == self._codec_key):
                self._use(sound.codec_context, key)
        if picture is not None:
            key = picture.codec_context.name, picture.codec_context.extradata
            if not (continued and key == self._picture_key):
                self._picture_codec, self._picture_key = picture.codec_context, key
            self._decoder.expect_pictures(with_sound=sound is not None or not self._selection.sound)

    def _decode_frames(self, data: bytes) -> Iterator[Block]:
        for run in self._frames.feed(data):
            if run.format != self._codec_key:
                self._begin_frames(run.format)
            assert self._codec is not None
            yield from self._decoder.add_sound(self._decoder.sound.feed_frames(self._codec, run))

    def _begin_frames(self, form: Format) -> None:
        tracks = [Track("audio", form.codec, 0)]
        self._found(tracks, self._selection.candidates(tracks)[0])
        codec = av.CodecContext.create(_FRAME_DECODERS[form.codec], "r")
        assert isinstance(codec, av.AudioCodecContext)
        self._use(codec, form)
        self._decoder.sound.new_clock()

    def _use(self, codec: av.AudioCodecContext, key: object) -> None:
        codec.thread_count = 1
        self._codec, self._codec_key = codec, key


def track_of(stream: Stream) -> Track:
    context = stream.codec_context
    codec = context.codec.canonical_name if context is not None else "unknown"
    preference = 0
    if isinstance(stream, av.AudioStream) and context is not None:
        # A multiplex may announce tracks that carry nothing, and then their rate is unknown.
        preference = 1 + 2 * (stream.rate > 0) + (Disposition.default in stream.disposition)
    kind: str = stream.type
    if kind == "video" and stream.disposition & (Disposition.attached_pic | Disposition.timed_thumbnails):
        kind = "cover"
    return Track(kind, codec, stream.id or stream.index, language_of(stream.language), preference=preference)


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
