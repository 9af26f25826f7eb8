"""Cuts a trail into the pieces in which its reference really aired."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from airtally.core.model import Model
from airtally.core.presence import AD, PICTURE, TRACK, find_runs
from airtally.core.segment import Entry
from airtally.core.trail import AT, FIRMNESS, LEAN, SIMILARITY, SOUNDING, Trail
from airtally.core.verify import significance

LEAST_SIGNIFICANCE = {"ad": 8.0, "music": 5.5}
_SATURATION = {"audio": 0.7, "video": 1.0}
"""Above this, similarity only says how slices happened to fall, and must not choose between two versions."""


@dataclass(frozen=True, eq=False)
class Piece:
    """Consecutive records from `first` on, with the air time of each one's centre, its similarity, and how far
    that time can be trusted: pictures that hardly move fit at many offsets.

    `beside_s` is how long the piece's trail matched, but too faintly to be this ad, for each second that it was.
    `cut_in` and `cut_off` say that dead air, or none, came just before or after it.
    """

    model: Model
    entry: Entry
    first: int
    air_s: NDArray[np.float64]
    similarity: NDArray[np.float32]
    firmness: NDArray[np.float32]
    beside_s: float = 0.0
    cut_in: bool = False
    cut_off: bool = False
    moving_share: float = 1.0

    @cached_property
    def record_s(self) -> float:
        return self.entry.fingerprint.stride * self.model.hop_s

    @property
    def stop(self) -> int:
        return self.first + len(self.air_s)

    @cached_property
    def start_s(self) -> float:
        return float(self.air_s[0]) - self.record_s / 2

    @cached_property
    def end_s(self) -> float:
        return float(self.air_s[-1]) + self.record_s / 2

    @cached_property
    def evidence(self) -> float:
        return float(np.minimum(self.similarity, _SATURATION[self.model.medium]).sum()) * self.record_s

    @cached_property
    def significance(self) -> float:
        return significance(self.model, self.evidence, self.end_s - self.start_s)

    @property
    def significant(self) -> bool:
        return self.significance >= LEAST_SIGNIFICANCE[self.entry.reference.kind]

    def outside(self, start_s: float, end_s: float) -> list["Piece"]:
        """What is left of the piece, and still significant, once a stretch of air is taken away."""
        if end_s <= self.start_s or start_s >= self.end_s:
            return [self]
        before, after = np.searchsorted(self.air_s, (start_s, end_s)).tolist()
        parts = [
            replace(
                self,
                first=self.first + a,
                air_s=self.air_s[a:b],
                similarity=self.similarity[a:b],
                firmness=self.firmness[a:b],
            )
            for a, b in ((0, before), (after, len(self.air_s)))
            if b > a
        ]
        return [part for part in parts if part.significant]


def pieces_of(trail: Trail) -> list[Piece]:
    model = trail.model
    rows, records = slice(trail.lowest, trail.highest + 1), trail.entry.fingerprint.records
    path, record_s = trail.path[rows], trail.stride * model.hop_s
    bounded = trail.lowest == 0, trail.highest == len(records) - 1
    judged_as = PICTURE if model.medium == "video" else AD if trail.kind == "ad" else TRACK
    runs, beside = find_runs(path, records[rows], judged_as, bounded, model.chance, record_s)
    offset_s, near = trail.origin * model.hop_s + model.slice_s / 2, 1 + round(model.slice_s / record_s)
    pieces = [
        Piece(
            model,
            trail.entry,
            trail.lowest + first,
            np.maximum.accumulate(path[first:stop, AT].astype(np.float64) + path[first:stop, LEAN]) * model.hop_s
            + offset_s,
            path[first:stop, SIMILARITY].copy(),
            path[first:stop, FIRMNESS] + np.float32(1e-3 if judged_as == PICTURE else 1),
            beside,
            not path[max(0, first - near) : first, SOUNDING].all(),
            not path[stop : stop + near, SOUNDING].all(),
            np.count_nonzero(path[first:stop, SOUNDING] == 2) / (stop - first),
        )
        for first, stop in (_sharpened(path[:, SIMILARITY], a, b, near, trail) for a, b in runs.tolist())
    ]
    return [piece for piece in pieces if piece.significant]


def _sharpened(similarity: NDArray[np.float32], first: int, stop: int, near: int, trail: Trail) -> tuple[int, int]:
    """A slice that is mostly past a track's edge still matches a little. The edge is where half of it does."""
    if trail.kind == "music" and stop - first >= 4 * near:
        values = similarity[first:stop]
        ends = [side[: 2 * near].tolist() for side in (values, values[::-1])]
        head, tail = (next(n for n in range(near + 1) if n == near or end[n] >= 0.4 * min(end[near:])) for end in ends)
        return first + head, stop - tail
    return first, stop
