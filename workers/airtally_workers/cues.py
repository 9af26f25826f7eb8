"""Gives a channel's cues their clock times. An encoder sends each several times, and that is one cue."""

from base64 import b64encode
from collections import deque
from collections.abc import Iterable, Iterator

from airtally.history.logged import LoggedCue
from airtally.media.scene import Cue

_REMEMBERED = 256


class CueSheet:
    def __init__(self, channel: str) -> None:
        self._channel = channel
        self._recent: deque[LoggedCue] = deque(maxlen=_REMEMBERED)

    def news(self, cues: Iterable[Cue], began_at: float) -> Iterator[LoggedCue]:
        """Those of a block that are not repeats. The block began at `began_at`, in seconds since the epoch."""
        for cue in cues:
            raw, takes_effect_at = b64encode(cue.raw).decode(), began_at + cue.after_s
            dated = LoggedCue(
                self._channel, takes_effect_at, cue.kind, cue.event_id, cue.duration_s, cue.description, raw
            )
            earlier = next(filter(dated.repeats, self._recent), None)
            # The repeat takes its place, since one marked "at once" may go on coming for as long as the break lasts.
            if earlier:
                self._recent.remove(earlier)
            self._recent.append(dated)
            if not earlier:
                yield dated
