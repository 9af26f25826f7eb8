"""Joins one reference's pieces into plays, and measures them. A play that beats its rivals becomes an airing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from airtally.core.airing import Airing
from airtally.core.blind import Blind
from airtally.core.fingerprint import AUDIBLE, CODE_WORDS
from airtally.core.pieces import Piece
from airtally.core.reference import Kind, Medium
from airtally.core.verify import significance

WHOLE_WITHIN_S = 0.5
SPLICE_S = 2.0
"""The most air between two pieces that do not continue each other's timing."""
PAUSE_S = 20.0
"""The most air between two pieces that do."""
_STALL_S = 5.0
"""The longest that a play-out may halt and then resume where it was."""
_LOOP_S = 60.0
"""A shorter track that starts over is being looped; a longer one is being played again."""
_SIGNIFICANCE = {"ad": 11.0, "music": 13.0}
_MORE_FOR_A_PART = {"ad": 22.0, "music": 8.0}
"""By the share that is missing: one voice saying the same words, or one drum loop, matches a few seconds well."""
_BRIEF_S, _SUSTAINED_S = 6.0, 11.0
"""Between these lengths a part of a track stops needing more."""
_CLEAR, _LONGEST_SPOT_S = 0.62, 130.0
_SURELY_ITSELF = 0.4
_FADE_S = {"audio": 0.5, "video": 1.0}
"""Silence or black up to this long at an end belongs to the reference, and counts in its airings' times."""
_NEAR_S = {"audio": 1.0, "video": 10.0}
_STIFFNESS = 400.0
_LEAST_MOTION_S = 0.45
_FRAGMENT_S = {"ad": 4.0, "music": 2.0}
_FRAGMENT_SHARE = 0.6
"""Less of a reference than both of these may be a shared jingle, phrase or sample."""


@dataclass(frozen=True, eq=False)
class Play:
    """Pieces of one reference, in the order in which they aired."""

    pieces: Sequence[Piece]
    blind: Blind

    @cached_property
    def start_s(self) -> float:
        return self.pieces[0].start_s

    @cached_property
    def end_s(self) -> float:
        return self.pieces[-1].end_s

    @cached_property
    def kind(self) -> Kind:
        return self.pieces[0].entry.reference.kind

    @cached_property
    def medium(self) -> Medium:
        return self.pieces[0].model.medium

    @cached_property
    def moves(self) -> bool:
        """A still never starts an airing."""
        moving_s = sum(piece.moving_share * (piece.end_s - piece.start_s) for piece in self.pieces)
        return self.medium == "audio" or moving_s >= _LEAST_MOTION_S

    @cached_property
    def serial(self) -> int:
        return self.pieces[0].entry.serial

    @cached_property
    def heard_s(self) -> float:
        return sum(piece.end_s - piece.start_s for piece in self.pieces)

    @cached_property
    def evidence(self) -> float:
        return sum(piece.evidence for piece in self.pieces)

    @cached_property
    def significance(self) -> float:
        """Less a price for splices: two scraps from anywhere in a reference come by chance more often than one."""
        return significance(self.pieces[0].model, self.evidence, self.heard_s) - 2 * min(2, self.splices)

    @property
    def clear(self) -> bool:
        return self.evidence >= _CLEAR * self.heard_s

    @cached_property
    def splices(self) -> int:
        return sum(not _in_time(a, b) for a, b in pairwise(self.pieces))

    @cached_property
    def convincing(self) -> bool:
        piece, kind = self.pieces[0], self.kind
        if self.significance < _SIGNIFICANCE[kind] or not self.moves:
            return False
        if sum(p.beside_s * (p.end_s - p.start_s) for p in self.pieces) > self.heard_s:
            return False  # Mostly the bed alone matched: this is another spot on the same music.
        missing_s, unheard_s, audible_s = self.missing_s
        doubt = (missing_s - unheard_s / 2) / audible_s
        if kind == "music":
            doubt *= min(1, max(0, (_SUSTAINED_S - self.heard_s) / (_SUSTAINED_S - _BRIEF_S)))
        # Play-out loses a head, a middle or a tail. A faint match to just a spot's middle is shared material.
        inner = kind == "ad" and min(self.lost_head_s, self.lost_tail_s) > 1 and audible_s < _LONGEST_SPOT_S
        if inner and doubt > 0.5 and not self.clear:
            return False
        if self.significance < _SIGNIFICANCE[kind] + _MORE_FOR_A_PART[kind] * doubt:
            return False
        long_enough = self.heard_s + piece.model.slice_s >= _FRAGMENT_S[kind]
        return long_enough or audible_s - missing_s >= _FRAGMENT_SHARE * (audible_s - unheard_s)

    @cached_property
    def merit(self) -> float:
        """Decides between rivals: the air explained, and among equals the whole and unspliced play."""
        return self.evidence * (1 + (1.5 * (self.complete is not False) - 0.5 * self.splices) / self.heard_s)

    @cached_property
    def speed(self) -> float:
        longest = max(self.pieces, key=lambda piece: len(piece.air_s))
        rows, weights = np.arange(len(longest.air_s)), longest.firmness.astype(np.float64)
        centred = rows - weights @ rows / weights.sum()
        slips = (longest.air_s - longest.air_s[0]) / longest.record_s - rows
        # A few seconds of motion say little about speed, so for pictures it leans towards the usual one.
        spread = weights @ centred**2 + (_STIFFNESS if self.medium == "video" else 1e-9)
        return float(1 / (1 + weights @ (centred * slips) / spread))

    @cached_property
    def _audible(self) -> tuple[np.ndarray, np.ndarray]:
        """The audible records, and the edges in the reference of the time that every record stands for."""
        piece = self.pieces[0]
        fingerprint = piece.entry.fingerprint
        audible = np.flatnonzero(fingerprint.records[:, CODE_WORDS] & AUDIBLE)
        edges = (np.arange(len(fingerprint.records) + 1) - 0.5) * piece.record_s + piece.model.slice_s / 2
        # No slice is centred on the very ends, so the first and last audible records stand for those too.
        reach = piece.model.slice_s / 2 + piece.record_s
        edges[audible[0]] = max(fingerprint.audible_start_s, edges[audible[0]] - reach)
        edges[audible[-1] + 1] = min(fingerprint.audible_end_s, edges[audible[-1] + 1] + reach)
        return audible, edges

    @cached_property
    def missing_s(self) -> tuple[float, float, float]:
        """Audible seconds that were not found, how many of those we could not have heard, and all audible seconds."""
        audible, edges = self._audible
        found = np.zeros(len(edges) - 1, bool)
        for piece in self.pieces:
            found[piece.first : piece.stop] = True
        if self.kind == "music":
            for a, b in pairwise(self.pieces):
                # A track that comes out from under a voice right on time never stopped; after dead air, it did.
                found[a.stop : b.first] |= _in_time(a, b) and not (a.cut_off or b.cut_in)
        missing, seconds = audible[~found[audible]], np.diff(edges)
        unheard = np.zeros(len(missing), bool)
        if len(missing):
            margin_s = self.pieces[0].model.slice_s / 2 + self.pieces[0].record_s
            firsts = np.array([piece.first for piece in self.pieces])
            order = np.argsort(firsts)
            following = np.searchsorted(firsts[order], missing)
            for neighbours in (order[np.maximum(following - 1, 0)], order[np.minimum(following, len(order) - 1)]):
                starts = np.array([piece.air_s[0] for piece in self.pieces])[neighbours]
                due_s = starts + (missing - firsts[neighbours]) * self.pieces[0].record_s / self.speed
                unheard |= self.blind.covers(due_s, margin_s)
        return float(seconds[missing].sum()), float(seconds[missing[unheard]].sum()), float(seconds[audible].sum())

    @property
    def complete(self) -> bool | None:
        missing_s, unheard_s, _ = self.missing_s
        return True if missing_s <= WHOLE_WITHIN_S else None if missing_s - unheard_s <= WHOLE_WITHIN_S else False

    @cached_property
    def lost_head_s(self) -> float:
        audible, edges = self._audible
        return float(edges[self.pieces[0].first] - edges[audible[0]])

    @cached_property
    def lost_tail_s(self) -> float:
        audible, edges = self._audible
        return float(edges[audible[-1] + 1] - edges[self.pieces[-1].stop])

    @cached_property
    def due_s(self) -> float:
        """When no further piece can be expected."""
        if self.kind == "music":
            return self.end_s + (PAUSE_S if self.lost_tail_s > WHOLE_WITHIN_S else SPLICE_S) + 3.0
        if self.lost_tail_s <= WHOLE_WITHIN_S:
            return self.end_s
        return self.end_s + max(_STALL_S + 2.0, min(PAUSE_S, self.lost_tail_s) + 1.0)

    def airing(self, airing_id: str, channel: str) -> Airing:
        first, last = self.pieces[0], self.pieces[-1]
        reference, fingerprint, (_, edges) = first.entry.reference, first.entry.fingerprint, self._audible
        from_s, to_s = float(edges[first.first]), float(edges[last.stop])
        # An end that all but aired is put where the reference's own end lines up, which is far more exact.
        if self.lost_head_s <= WHOLE_WITHIN_S:
            from_s = fingerprint.audible_start_s if fingerprint.audible_start_s > _FADE_S[self.medium] else 0.0
        if self.lost_tail_s <= WHOLE_WITHIN_S:
            silent_s = fingerprint.duration_s - fingerprint.audible_end_s
            to_s = fingerprint.audible_end_s if silent_s > _FADE_S[self.medium] else fingerprint.duration_s
        start, end = self.blind.clip(self._air_time(first, from_s, 1), self._air_time(last, to_s, -1))
        missing_s, _, audible_s = self.missing_s
        return Airing(
            id=airing_id,
            channel=channel,
            reference=reference.id,
            kind=reference.kind,
            start=round(start, 3),
            end=round(end, 3),
            complete=self.complete,
            coverage=round(1 - missing_s / audible_s, 3),
            confidence=round(1 - 0.5 ** (self.significance / _SIGNIFICANCE[reference.kind]), 3),
            speed=round(self.speed, 3),
            reference_start=round(from_s, 3),
            reference_end=round(to_s, 3),
            matched=first.model.medium,
            version=reference.version,
            aliases=reference.aliases,
            metadata=reference.metadata,
        )

    def _air_time(self, piece: Piece, reference_s: float, side: int) -> float:
        """Extrapolated from the part of the piece that is nearest its start (side 1) or its end (-1)."""
        rows = np.arange(len(piece.air_s))[::side][: round(_NEAR_S[self.medium] / piece.record_s)]
        centres_s = (piece.first + rows) * piece.record_s + piece.model.slice_s / 2
        return float(
            np.average(piece.air_s[rows] + (reference_s - centres_s) / self.speed, weights=piece.firmness[rows])
        )


def _gaps(a: Piece, b: Piece) -> tuple[float, float]:
    """The seconds between two pieces, in the air and in the reference."""
    return b.start_s - a.end_s, (b.first - a.stop) * a.record_s


def _in_time(a: Piece, b: Piece) -> bool:
    air_s, reference_s = _gaps(a, b)
    return abs(air_s - reference_s) <= 0.15 + 0.08 * abs(air_s)


def continues(a: Piece, b: Piece, blind: Blind) -> bool:
    """Whether `b`, which aired after `a`, belongs to the same play."""
    air_s, reference_s = _gaps(a, b)
    unheard_s = blind.seconds_within(a.end_s, b.start_s)
    heard_s, reference = air_s - unheard_s, a.entry.reference
    if _in_time(a, b):
        return heard_s <= PAUSE_S
    if reference.kind == "music":
        started_over = b.first * a.record_s < 3 and a.stop * a.record_s > reference.duration_s - 10
        if started_over and reference.duration_s >= _LOOP_S:
            return False
        if heard_s <= SPLICE_S and unheard_s <= PAUSE_S:
            return True
    # A feed that comes back from a break may have fallen behind by as long as it was away.
    if reference_s < -1.0 or air_s > max(reference_s, 0) + _STALL_S + min(unheard_s, PAUSE_S):
        return False
    return heard_s <= (_STALL_S if reference_s < 1.5 else SPLICE_S)


def plays_of(pieces: Iterable[Piece], blind: Blind) -> list[Play]:
    """Where a reference repeats itself, several pieces cover the same air; the one with most evidence keeps it."""
    kept: list[Piece] = []
    for piece in sorted(pieces, key=_precedence):
        parts = [piece]
        for better in kept:
            parts = [rest for part in parts for rest in part.outside(better.start_s, better.end_s)]
        kept += parts
    chains: list[list[Piece]] = []
    for piece in sorted(kept, key=lambda piece: piece.start_s):
        # Looking past the last piece lets a play resume after a scrap from elsewhere in the reference.
        if chains and any(continues(earlier, piece, blind) for earlier in _ends(chains[-1], piece)):
            chains[-1].append(piece)
        else:
            chains.append([piece])
    return [Play(_trimmed(chain), blind) for chain in chains]


def _precedence(piece: Piece) -> tuple[float, ...]:
    """A loop aired twice also fits, whole, halfway between the two plays; so of equal whole pieces the first wins."""
    fingerprint = piece.entry.fingerprint
    audible_s = fingerprint.audible_end_s - fingerprint.audible_start_s
    whole = len(piece.air_s) * piece.record_s + piece.model.slice_s >= audible_s - WHOLE_WITHIN_S
    if whole and piece.evidence > _SURELY_ITSELF * (piece.end_s - piece.start_s):
        return 0, piece.start_s - 5 * piece.evidence
    return 1, -piece.evidence, piece.start_s, piece.first


def _trimmed(chain: list[Piece]) -> list[Piece]:
    """A faint scrap from elsewhere in the reference, before or after a play, is chance."""
    least = _SIGNIFICANCE[chain[0].entry.reference.kind]
    first, last = 0, len(chain) - 1
    while first < last and chain[first].significance < least and not _in_time(chain[first], chain[first + 1]):
        first += 1
    while first < last and chain[last].significance < least and not _in_time(chain[last - 1], chain[last]):
        last -= 1
    return chain[first : last + 1]


def _ends(chain: list[Piece], piece: Piece) -> list[Piece]:
    return [chain[-1], *(earlier for earlier in chain[-4:-1] if _in_time(earlier, piece))]
