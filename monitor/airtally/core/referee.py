"""Decides which plays aired. Among references that share material, the one that explains the most air wins.

Invariants: a stretch of air goes to at most one ad and one track (tracks may cross-fade); a play is decided only
once nothing that is still being followed could extend or beat it; and every decision depends on ticks alone.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from airtally.core.blind import Blind
from airtally.core.fusion import Contender, contenders_of
from airtally.core.pieces import LEAST_SIGNIFICANCE, Piece
from airtally.core.plays import PAUSE_S, SPLICE_S, WHOLE_WITHIN_S, Play, plays_of
from airtally.core.reference import Medium
from airtally.core.trail import AT, SIMILARITY, Trail

_MEMORY_S = 120.0
_MOST_PIECES = 400
"""Of one reference, awaiting a verdict: a bed that loops for days is reported in parts."""
_EQUAL_WITHIN_S = 0.3
_LOOK_EVERY_S = 0.9
_CROSS_FADE_SHARE = 0.5


class Verdict(NamedTuple):
    winner: Contender
    alternatives: tuple[str, ...]


_Stretch = Contender | Play | Piece | Trail


def _overlap_s(a: _Stretch, b: _Stretch) -> float:
    return min(a.end_s, b.end_s) - max(a.start_s, b.start_s)


def _rivals(piece: Piece, play: Play) -> bool:
    """One spot's sound may air under another's pictures, but a reference airs only once in a stretch."""
    same_air = piece.model.medium == play.medium or piece.entry.serial == play.serial
    return same_air and piece.entry.reference.kind == play.kind


class Referee:
    def __init__(self, blinds: Mapping[Medium, Blind]) -> None:
        self._blinds = blinds
        self._plays: dict[tuple[int, Medium], list[Play]] = {}
        self._decided: list[Play] = []
        self._next_look_s = math.inf

    @property
    def waiting(self) -> list[Play]:
        return [play for plays in self._plays.values() for play in plays]

    def unclaimed(self, pieces: Sequence[Piece]) -> list[Piece]:
        """What remains of one trail's pieces once the air that was already awarded is taken away."""
        left = list(pieces)
        for play in self._decided:
            if left and _rivals(left[0], play):
                left = [rest for piece in left for rest in _yield_to(piece, play)]
        return left

    def submit(self, pieces: Sequence[Piece]) -> None:
        """The pieces of a trail that has ended."""
        if left := self.unclaimed(pieces):
            key = left[0].entry.serial, left[0].model.medium
            self._regroup(key, [*(piece for play in self._plays.get(key, ()) for piece in play.pieces), *left])
            self._next_look_s = -math.inf

    def _regroup(self, key: tuple[int, Medium], pieces: Sequence[Piece]) -> None:
        if pieces:
            self._plays[key] = plays_of(pieces, self._blinds[key[1]])
        else:
            del self._plays[key]

    def _contenders(self) -> list[Contender]:
        return [
            contender
            for serial in dict.fromkeys(serial for serial, _ in self._plays)
            for contender in contenders_of(
                self._plays.get((serial, "audio"), ()), self._plays.get((serial, "video"), ())
            )
        ]

    def decide(self, now_s: float, trails: Sequence[Trail]) -> list[Verdict]:
        """`now_s` is infinite when the channel has ended."""
        if now_s < self._next_look_s:
            return []
        verdicts: list[Verdict] = []
        while ripe := self._ripest(now_s, trails):
            for play in ripe.plays:
                self._plays[play.serial, play.medium].remove(play)
            self._plays = {key: plays for key, plays in self._plays.items() if plays}
            if ripe.convincing and not self._is_only_a_track(ripe, trails):
                # Measured afresh, as an outage may have ended meanwhile.
                winner = Contender(tuple(Play(play.pieces, play.blind) for play in ripe.plays))
                verdicts.append(Verdict(winner, self._equals(winner)))
                for play in winner.plays:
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

    def _ripest(self, now_s: float, trails: Sequence[Trail]) -> Contender | None:
        contenders = self._contenders()
        for one in contenders:
            if now_s >= one.due_s and not one.convincing and not _may_change(one, trails, _may_extend):
                return one
        # Ads come first, so that a track under one can name it.
        contenders = [one for one in contenders if one.convincing]
        contenders.sort(key=lambda one: (one.kind, -round(one.merit, 6), one.serial))
        for rank, one in enumerate(contenders):
            kin = self._plays[one.serial, one.plays[0].medium]
            if sum(len(play.pieces) for play in kin) > _MOST_PIECES or (
                now_s >= one.due_s
                and not any(_overlap_s(one, better) > _contested_s(one) for better in contenders[:rank])
                and not (_may_change(one, trails, _may_extend) or _may_change(one, trails, _may_beat))
            ):
                return one
        return None

    def _award(self, play: Play) -> None:
        self._decided.append(play)
        for key, plays in list(self._plays.items()):
            if _rivals(plays[0].pieces[0], play) and any(_overlap_s(play, other) > 0 for other in plays):
                self._regroup(key, [r for other in plays for piece in other.pieces for r in _yield_to(piece, play)])

    def _equals(self, winner: Contender) -> tuple[str, ...]:
        play, media = winner.plays[0], [play.medium for play in winner.plays]
        least = winner.merit - _EQUAL_WITHIN_S * play.evidence / play.heard_s
        ids = {
            rival.plays[0].pieces[0].entry.reference.id
            for rival in self._contenders()
            if (rival.kind, [play.medium for play in rival.plays]) == (winner.kind, media)
            and _overlap_s(winner, rival) > 0.9 * play.heard_s
            and rival.merit >= least
        }
        return tuple(sorted(ids - {play.pieces[0].entry.reference.id}))

    def _is_only_a_track(self, contender: Contender, trails: Sequence[Trail]) -> bool:
        """Whether a catalogued track explains an ad's sound, with nothing of the ad's own heard over it or seen."""
        if contender.kind != "ad" or any(play.medium == "video" for play in contender.agreeing):
            return False
        ad = contender.plays[0]
        model = ad.pieces[0].model
        tracks = [
            (piece.air_s, piece.similarity)
            for play in (*self.waiting, *self._decided)
            for piece in play.pieces
            if (play.kind, play.medium) == ("music", "audio") and _overlap_s(ad, piece) > 0.8 * ad.heard_s
        ]
        for trail in trails:
            if (trail.kind, trail.model.medium) == ("music", "audio") and _overlap_s(ad, trail) > 0.8 * ad.heard_s:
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


def _may_change(contender: Contender, trails: Sequence[Trail], may: Callable[[Play, Trail], bool]) -> bool:
    return any(may(play, trail) for play in contender.plays for trail in trails)


def _may_extend(play: Play, trail: Trail) -> bool:
    if trail.entry.serial != play.serial:
        return False
    if trail.model.medium != play.medium:
        return _overlap_s(play, trail) > 0 and trail.significance >= LEAST_SIGNIFICANCE[trail.kind]
    if trail.start_s < play.start_s and play.lost_head_s > WHOLE_WITHIN_S and trail.tail < play.pieces[0].first:
        return True
    unfinished = play.lost_tail_s > WHOLE_WITHIN_S
    ahead = play.kind == "music" or (unfinished and trail.head >= play.pieces[-1].stop)
    return ahead and play.end_s < trail.end_s and trail.start_s < play.end_s + (PAUSE_S if unfinished else SPLICE_S)


def _may_beat(play: Play, trail: Trail) -> bool:
    """Or, for a track, turn out to be the ad over it."""
    if _overlap_s(play, trail) <= _contested_s(play) or (trail.kind, play.kind) == ("music", "ad"):
        return False
    # In the other medium, even a little may tip the balance between versions that are alike in this one.
    share = 0.3 if trail.kind != play.kind else 0.6 if trail.model.medium == play.medium else 0.05
    return trail.evidence(play.start_s, play.end_s) > share * play.evidence


def _contested_s(play: _Stretch) -> float:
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
