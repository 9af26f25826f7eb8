"""Decides which plays aired. Among references that share material, the one that explains the most air wins.

Invariants: a stretch of air goes to at most one ad and one track (tracks may cross-fade); a play is decided only
once nothing that is still being followed could extend or beat it; and every decision depends on ticks alone.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airtally.core.blind import Blind
from airtally.core.model import Model
from airtally.core.pieces import Piece
from airtally.core.plays import PAUSE_S, SPLICE_S, Play, plays_of
from airtally.core.trail import AT, SIMILARITY, Trail

_MEMORY_S = 120.0
_MOST_PIECES = 400
"""Of one reference, awaiting a verdict: a bed that loops for days is reported in parts."""
_EQUAL_WITHIN_S = 0.3
_CROSS_FADE_SHARE = 0.5


class Verdict(NamedTuple):
    play: Play
    alternatives: tuple[str, ...]


def _overlap_s(a: Play | Piece | Trail, b: Play | Piece | Trail) -> float:
    return min(a.end_s, b.end_s) - max(a.start_s, b.start_s)


def _kind(play: Play) -> str:
    return play.pieces[0].entry.reference.kind


class Referee:
    def __init__(self, model: Model, blind: Blind) -> None:
        self._model, self._blind = model, blind
        self._plays: dict[int, list[Play]] = {}
        self.decided: list[Play] = []
        self._next_look_s = math.inf

    @property
    def waiting(self) -> list[Play]:
        return [play for plays in self._plays.values() for play in plays]

    def unclaimed(self, pieces: Sequence[Piece]) -> list[Piece]:
        """What remains of one reference's pieces once the air that was already awarded is taken away."""
        left = list(pieces)
        for play in self.decided:
            if left and _kind(play) == left[0].entry.reference.kind:
                left = [rest for piece in left for rest in _yield_to(piece, play)]
        return left

    def submit(self, pieces: Sequence[Piece]) -> None:
        """The pieces of a trail that has ended."""
        if left := self.unclaimed(pieces):
            serial = left[0].entry.serial
            self._regroup(serial, [*(piece for play in self._plays.get(serial, ()) for piece in play.pieces), *left])
        if self._plays:
            self._next_look_s = -math.inf

    def _regroup(self, serial: int, pieces: Sequence[Piece]) -> None:
        if pieces:
            self._plays[serial] = plays_of(pieces, self._blind)
        else:
            del self._plays[serial]

    def decide(self, now_s: float, trails: Sequence[Trail]) -> list[Verdict]:
        """`now_s` is infinite when the channel has ended."""
        if now_s < self._next_look_s:
            return []
        self.decided = [play for play in self.decided if play.end_s > self.horizon_s(now_s, trails)]
        verdicts: list[Verdict] = []
        while play := self._ripest(now_s, trails):
            serial = play.pieces[0].entry.serial
            self._plays[serial].remove(play)
            if not self._plays[serial]:
                del self._plays[serial]
            if play.convincing and not (_kind(play) == "ad" and self._is_only_a_track(play, trails)):
                verdicts.append(Verdict(play, self._equals(play)))
                self._award(play)
        due = [play.due_s for play in self.waiting]
        self._next_look_s = min((max(due_s, now_s + 1.0) for due_s in due), default=math.inf)
        return verdicts

    def horizon_s(self, now_s: float, trails: Sequence[Trail]) -> float:
        """Nothing before this can still matter."""
        starts = [*(play.start_s for play in self.waiting), *(trail.start_s for trail in trails)]
        return min([now_s, *starts]) - _MEMORY_S

    def _ripest(self, now_s: float, trails: Sequence[Trail]) -> Play | None:
        # Ads come first, so that a track under one can name it.
        plays = sorted(self.waiting, key=lambda play: (_kind(play), -round(play.merit, 6), play.pieces[0].entry.serial))
        for rank, play in enumerate(plays):
            crowded = sum(len(kin.pieces) for kin in self._plays[play.pieces[0].entry.serial]) > _MOST_PIECES
            if crowded or (
                now_s >= play.due_s
                and not any(_overlap_s(play, better) > _contested_s(play) for better in plays[:rank])
                and not any(self._may_change(play, trail) for trail in trails)
            ):
                return play
        return None

    def _may_change(self, play: Play, trail: Trail) -> bool:
        piece = play.pieces[0]
        if trail.entry.serial == piece.entry.serial and (_kind(play) == "music" or play.lost_tail_s > 0.5):
            reach_s = PAUSE_S if play.lost_tail_s > 0.5 else SPLICE_S
            ahead = _kind(play) == "music" or trail.head >= play.pieces[-1].stop
            if ahead and trail.start_s < play.end_s + reach_s and trail.end_s > play.end_s:
                return True
        if _overlap_s(play, trail) <= _contested_s(play) or (trail.kind, _kind(play)) == ("music", "ad"):
            return False
        share = 0.3 if trail.kind != _kind(play) else 0.6
        return trail.evidence(play.start_s, play.end_s) > share * play.evidence

    def _award(self, play: Play) -> None:
        self.decided.append(play)
        for serial, plays in list(self._plays.items()):
            if _kind(plays[0]) == _kind(play) and any(_overlap_s(play, other) > 0 for other in plays):
                self._regroup(serial, [r for other in plays for piece in other.pieces for r in _yield_to(piece, play)])

    def _equals(self, play: Play) -> tuple[str, ...]:
        least = play.merit - _EQUAL_WITHIN_S * play.evidence / play.heard_s
        rivals = (other for other in self.waiting if _kind(other) == _kind(play) and other.merit >= least)
        ids = {rival.pieces[0].entry.reference.id for rival in rivals if _overlap_s(play, rival) > 0.9 * play.heard_s}
        return tuple(sorted(ids - {play.pieces[0].entry.reference.id}))

    def _is_only_a_track(self, ad: Play, trails: Sequence[Trail]) -> bool:
        """Whether a catalogued track explains the same air, with nothing of the ad's own heard over it."""
        model = self._model
        tracks = [
            (piece.air_s, piece.similarity)
            for play in (*self.waiting, *self.decided)
            for piece in play.pieces
            if _kind(play) == "music" and _overlap_s(ad, piece) > 0.8 * ad.heard_s
        ]
        for trail in trails:
            if trail.kind == "music" and _overlap_s(ad, trail) > 0.8 * ad.heard_s:
                path = trail.path[trail.tail : trail.head + 1].astype(np.float64)
                tracks.append(((trail.origin + path[:, AT]) * model.hop_s + model.slice_s / 2, path[:, SIMILARITY]))
        air_s = np.concatenate([piece.air_s for piece in ad.pieces])
        own = np.concatenate([piece.similarity for piece in ad.pieces])
        width = min(len(own), round(1 / ad.pieces[0].record_s))
        for track_s, similarity in tracks:
            lead = np.convolve(own - np.interp(air_s, track_s, similarity), np.ones(width) / width, "valid")
            goes_on = max(ad.start_s - track_s[0], track_s[-1] - ad.end_s) > 1.0 + model.slice_s
            if lead.max() < 0.25 * own.mean() + 0.05 and (goes_on or ad.complete is False or lead.min() < -0.25):
                return True
        return False


def _contested_s(play: Play) -> float:
    """More overlap than this is not merely two neighbours' blurred edges."""
    return min(1.0, (play.end_s - play.start_s) / 2)


def _yield_to(piece: Piece, winner: Play) -> list[Piece]:
    overlap_s, length_s = _overlap_s(piece, winner), piece.end_s - piece.start_s
    if overlap_s <= 0:
        return [piece]
    other = piece.entry.serial != winner.pieces[0].entry.serial
    if other and _kind(winner) == "music" and overlap_s < min(_CROSS_FADE_SHARE * length_s, 10.0):
        return [piece]
    if overlap_s < min(piece.model.slice_s, length_s / 2):
        return [piece]
    parts = [piece]
    # A spot that fills the hole in another, as in a doughnut, keeps its own air.
    for won in winner.pieces if other else [winner]:
        parts = [rest for part in parts for rest in part.outside(won.start_s, won.end_s)]
    return parts
