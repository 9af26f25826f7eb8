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
from airtally.core.plays import PAUSE_S, SPLICE_S, WHOLE_WITHIN_S, Play, plays_of
from airtally.core.trail import AT, SIMILARITY, Trail

_MEMORY_S = 120.0
_MOST_PIECES = 400
"""Of one reference, awaiting a verdict: a bed that loops for days is reported in parts."""
_EQUAL_WITHIN_S = 0.3
_LOOK_EVERY_S = 0.9
_CROSS_FADE_SHARE = 0.5


class Verdict(NamedTuple):
    play: Play
    alternatives: tuple[str, ...]


def _overlap_s(a: Play | Piece | Trail, b: Play | Piece | Trail) -> float:
    return min(a.end_s, b.end_s) - max(a.start_s, b.start_s)


class Referee:
    def __init__(self, model: Model, blind: Blind) -> None:
        self._model, self._blind = model, blind
        self._plays: dict[int, list[Play]] = {}
        self._decided: list[Play] = []
        self._next_look_s = math.inf

    @property
    def waiting(self) -> list[Play]:
        return [play for plays in self._plays.values() for play in plays]

    def unclaimed(self, pieces: Sequence[Piece]) -> list[Piece]:
        """What remains of one reference's pieces once the air that was already awarded is taken away."""
        left = list(pieces)
        for play in self._decided:
            if left and play.kind == left[0].entry.reference.kind:
                left = [rest for piece in left for rest in _yield_to(piece, play)]
        return left

    def submit(self, pieces: Sequence[Piece]) -> None:
        """The pieces of a trail that has ended."""
        if left := self.unclaimed(pieces):
            serial = left[0].entry.serial
            self._regroup(serial, [*(piece for play in self._plays.get(serial, ()) for piece in play.pieces), *left])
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
        verdicts: list[Verdict] = []
        while ripe := self._ripest(now_s, trails):
            self._plays[ripe.serial].remove(ripe)
            if not self._plays[ripe.serial]:
                del self._plays[ripe.serial]
            if ripe.convincing and not (ripe.kind == "ad" and self._is_only_a_track(ripe, trails)):
                play = Play(ripe.pieces, self._blind)  # Measured afresh, as an outage may have ended meanwhile.
                verdicts.append(Verdict(play, self._equals(play)))
                self._award(play)
        if verdicts:
            horizon_s = self.horizon_s(now_s, trails)
            self._decided = [play for play in self._decided if play.end_s > horizon_s]
        self._next_look_s = min((max(play.due_s, now_s + _LOOK_EVERY_S) for play in self.waiting), default=math.inf)
        return verdicts

    def horizon_s(self, now_s: float, trails: Sequence[Trail]) -> float:
        """Nothing before this can still matter."""
        starts = [*(play.start_s for play in self.waiting), *(trail.start_s for trail in trails)]
        return min([now_s, *starts]) - _MEMORY_S

    def _ripest(self, now_s: float, trails: Sequence[Trail]) -> Play | None:
        plays = self.waiting
        for play in plays:
            if now_s >= play.due_s and not play.convincing and not any(_may_extend(play, trail) for trail in trails):
                return play
        # Ads come first, so that a track under one can name it.
        plays = [play for play in plays if play.convincing]
        plays.sort(key=lambda play: (play.kind, -round(play.merit, 6), play.serial))
        for rank, play in enumerate(plays):
            if sum(len(kin.pieces) for kin in self._plays[play.serial]) > _MOST_PIECES or (
                now_s >= play.due_s
                and not any(_overlap_s(play, better) > _contested_s(play) for better in plays[:rank])
                and not any(_may_extend(play, trail) or _may_beat(play, trail) for trail in trails)
            ):
                return play
        return None

    def _award(self, play: Play) -> None:
        self._decided.append(play)
        for serial, plays in list(self._plays.items()):
            if plays[0].kind == play.kind and any(_overlap_s(play, other) > 0 for other in plays):
                self._regroup(serial, [r for other in plays for piece in other.pieces for r in _yield_to(piece, play)])

    def _equals(self, play: Play) -> tuple[str, ...]:
        least = play.merit - _EQUAL_WITHIN_S * play.evidence / play.heard_s
        rivals = (other for other in self.waiting if other.kind == play.kind and other.merit >= least)
        ids = {rival.pieces[0].entry.reference.id for rival in rivals if _overlap_s(play, rival) > 0.9 * play.heard_s}
        return tuple(sorted(ids - {play.pieces[0].entry.reference.id}))

    def _is_only_a_track(self, ad: Play, trails: Sequence[Trail]) -> bool:
        """Whether a catalogued track explains the same air, with nothing of the ad's own heard over it."""
        model = self._model
        tracks = [
            (piece.air_s, piece.similarity)
            for play in (*self.waiting, *self._decided)
            for piece in play.pieces
            if play.kind == "music" and _overlap_s(ad, piece) > 0.8 * ad.heard_s
        ]
        for trail in trails:
            if trail.kind == "music" and _overlap_s(ad, trail) > 0.8 * ad.heard_s:
                path = trail.path[trail.tail : trail.head + 1]
                tracks.append(
                    (
                        (trail.origin + path[:, AT].astype(np.float64)) * model.hop_s + model.slice_s / 2,
                        path[:, SIMILARITY],
                    )
                )
        air_s = np.concatenate([piece.air_s for piece in ad.pieces])
        own = np.concatenate([piece.similarity for piece in ad.pieces])
        width = min(len(own), round(1 / ad.pieces[0].record_s))
        for track_s, similarity in tracks:
            lead = np.convolve(own - np.interp(air_s, track_s, similarity), np.ones(width) / width, "valid")
            goes_on = max(ad.start_s - track_s[0], track_s[-1] - ad.end_s) > 1.0 + model.slice_s
            if lead.max() < 0.25 * own.mean() + 0.05 and (goes_on or ad.complete is False or lead.min() < -0.25):
                return True
        return False


def _may_extend(play: Play, trail: Trail) -> bool:
    if trail.entry.serial != play.serial:
        return False
    if trail.start_s < play.start_s and play.lost_head_s > WHOLE_WITHIN_S and trail.tail < play.pieces[0].first:
        return True
    unfinished = play.lost_tail_s > WHOLE_WITHIN_S
    ahead = play.kind == "music" or (unfinished and trail.head >= play.pieces[-1].stop)
    return ahead and play.end_s < trail.end_s and trail.start_s < play.end_s + (PAUSE_S if unfinished else SPLICE_S)


def _may_beat(play: Play, trail: Trail) -> bool:
    """Or, for a track, turn out to be the ad over it."""
    if _overlap_s(play, trail) <= _contested_s(play) or (trail.kind, play.kind) == ("music", "ad"):
        return False
    return trail.evidence(play.start_s, play.end_s) > (0.6 if trail.kind == play.kind else 0.3) * play.evidence


def _contested_s(play: Play) -> float:
    """More overlap than this is not merely two neighbours' blurred edges."""
    return min(1.0, (play.end_s - play.start_s) / 2)


def _yield_to(piece: Piece, winner: Play) -> list[Piece]:
    overlap_s, length_s = _overlap_s(piece, winner), piece.end_s - piece.start_s
    if overlap_s <= 0:
        return [piece]
    other = piece.entry.serial != winner.serial
    if other and winner.kind == "music" and overlap_s < min(_CROSS_FADE_SHARE * length_s, 10.0):
        return [piece]
    if overlap_s < min(piece.model.slice_s, length_s / 2):
        return [piece]
    parts = [piece]
    # A spot that fills the hole in another, as in a doughnut, keeps its own air.
    for won in winner.pieces if other else [winner]:
        parts = [rest for part in parts for rest in part.outside(won.start_s, won.end_s)]
    return parts
