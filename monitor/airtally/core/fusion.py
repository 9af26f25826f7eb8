"""Joins a reference's play in sound to its play in pictures, so that the two give one verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from airtally.core.airing import Airing
from airtally.core.pieces import Piece
from airtally.core.plays import Play

_LIP_SYNC_S = 0.8
_AGREEING_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Contender:
    """One reference's claim on a stretch of air: a play in one medium, or one in each, the sound's first."""

    plays: tuple[Play, ...]

    @property
    def kind(self) -> str:
        return self.plays[0].kind

    @property
    def serial(self) -> int:
        return self.plays[0].serial

    @property
    def start_s(self) -> float:
        return min(play.start_s for play in self.plays)

    @property
    def end_s(self) -> float:
        return max(play.end_s for play in self.plays)

    @property
    def due_s(self) -> float:
        return max(play.due_s for play in self.plays)

    @property
    def convincing(self) -> bool:
        return any(play.convincing for play in self.plays)

    @property
    def merit(self) -> float:
        """Where only a soundtrack is heard, the radio version of a spot is likelier than the television one."""
        unseen = len(self.plays[0].pieces[0].entry.reference.media) - len(self.plays)
        return sum(play.merit for play in self.plays) - 0.1 * unseen

    @property
    def agreeing(self) -> list[Play]:
        """A still cannot convince alone, but counts beside its sound. A shared end card is too little."""
        least_s = _AGREEING_SHARE * max(play.heard_s for play in self.plays)
        return [play for play in self.plays if play.convincing or play.heard_s >= least_s]

    def airing(self, airing_id: str, channel: str) -> Airing:
        airings = [play.airing(airing_id, channel) for play in self.agreeing]
        if len(airings) == 1:
            return airings[0]
        sound, picture = airings
        wholes = {sound.complete, picture.complete}
        # Sound gives the finer times, unless it is the part that was lost.
        return replace(
            picture if picture.end - picture.start > sound.end - sound.start + 1 else sound,
            matched="both",
            complete=False if False in wholes else None if None in wholes else True,
            coverage=min(sound.coverage, picture.coverage),
            confidence=round(1 - (1 - sound.confidence) * (1 - picture.confidence), 3),
        )


def contenders_of(sounds: Sequence[Play], pictures: Sequence[Play]) -> list[Contender]:
    """From one reference's plays."""
    contenders, left = [], list(pictures)
    for sound in sounds:
        partners = [play for play in left if any(_in_step(a, b) for a in sound.pieces for b in play.pieces)]
        partner = [max(partners, key=lambda play: play.evidence)] if partners else []
        left = [play for play in left if play not in partner]
        contenders.append(Contender((sound, *partner)))
    return contenders + [Contender((play,)) for play in left]


def _in_step(a: Piece, b: Piece) -> bool:
    start_s, end_s = max(a.start_s, b.start_s), min(a.end_s, b.end_s)
    if end_s <= start_s:
        return False
    places_s = [
        (piece.first + np.interp((start_s + end_s) / 2, piece.air_s, np.arange(len(piece.air_s)))) * piece.record_s
        + piece.model.slice_s / 2
        for piece in (a, b)
    ]
    return bool(abs(places_s[0] - places_s[1]) <= _LIP_SYNC_S)
