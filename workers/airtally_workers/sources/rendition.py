"""The pictures of an HLS stream whose sound has a playlist of its own.

The sound leads. Before each of its segments, pictures are fetched until they reach as far, and their timestamps then
place them. When they fail, the sound goes on without them.
"""

import logging
from collections.abc import Callable, Iterator, Sequence

from airtally.errors import MediaError
from airtally.media.demux import Demuxer
from airtally.media.scenes import Block, SceneDecoder
from airtally.media.tracks import Selection
from airtally_workers.sources.demux import Turn
from airtally_workers.sources.playlists import MediaPlaylist, Segment
from airtally_workers.sources.segments import SegmentFetcher

_log = logging.getLogger(__name__)

_SLACK_S = 0.25  # The two playlists are cut at nearly the same places, but never exactly.
_MAX_REST_S = 60.0


class PictureRendition:
    def __init__(
        self, urls: Sequence[str], load: Callable[[str], MediaPlaylist], fetcher: SegmentFetcher, decoder: SceneDecoder
    ) -> None:
        self._urls, self._load, self._fetcher, self._decoder = list(urls), load, fetcher, decoder
        self._least_patience_s = decoder.patience_s
        self._turn = Turn()
        self._demuxer = self._new_demuxer()
        self._playlist: MediaPlaylist | None = None
        self._next = 0
        self._owed_s = 0.0  # By how much the pictures fall short of the sound.
        self._failures = 0
        self._rest_s = 0.0  # Of sound, before the next try. A server that hangs must not hold up every segment.
        decoder.expect_pictures(with_sound=True)

    def accompany(self, sound: Segment, listed: MediaPlaylist, afresh: bool) -> Iterator[Block]:
        """`afresh` says that this segment of sound does not follow the last."""
        if self._rest_s > 0:
            self._rest_s -= sound.duration_s
            return
        try:
            if afresh or self._playlist is None or self._owed_s > 2 * self._playlist.target_s:
                self._join(sound, listed)
            self._owed_s += sound.duration_s
            while self._owed_s > _SLACK_S and (segment := self._following()):
                assert self._playlist is not None
                self._decoder.patience_s = self._least_patience_s + 2 * max(listed.target_s, self._playlist.target_s)
                self._next, self._owed_s = segment.number + 1, self._owed_s - segment.duration_s
                if segment.discontinuity:
                    self._demuxer = self._new_demuxer()
                if not segment.gap:
                    data = self._fetcher.fetch(segment, self._playlist.url)
                    yield from self._turn.take_for(self._demuxer.segment(data))
                    self._failures = 0
        except MediaError as error:
            if self._failures:
                self._urls.append(self._urls.pop(0))
            else:
                _log.warning("The pictures of an HLS stream cannot be read, so its sound goes on alone: %s.", error)
            self._playlist, self._rest_s = None, min(_MAX_REST_S, self._failures * 2 * listed.target_s)
            self._failures += 1

    def _join(self, sound: Segment, listed: MediaPlaylist) -> None:
        """Finds the pictures that begin with this sound: by date, or else as far from the end of their playlist."""
        self._playlist = self._load(self._urls[0])
        self._fetcher.forget()
        self._demuxer = self._new_demuxer()
        self._owed_s = -sum(each.duration_s for each in listed.segments if each.number >= sound.number)
        for segment in reversed(self._playlist.segments):
            self._next, self._owed_s = segment.number, self._owed_s + segment.duration_s
            if segment.aired_at is not None and sound.aired_at is not None:
                self._owed_s = sound.aired_at - segment.aired_at
            if self._owed_s >= -_SLACK_S:
                break

    def _following(self) -> Segment | None:
        assert self._playlist is not None
        if not (self._playlist.finished or any(each.number >= self._next for each in self._playlist.segments)):
            self._playlist = self._load(self._playlist.url)
        return next((each for each in self._playlist.segments if each.number >= self._next), None)

    def _new_demuxer(self) -> Demuxer:
        return Demuxer(self._decoder, Selection(pictures=True, sound=False))
