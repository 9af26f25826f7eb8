"""Follows a seed along its diagonal, backwards through the recent air and then forwards as more arrives.

The alignment may slip by one slice at each record, at a price, which covers a change of tempo. A trail's *head*
is where its evidence, less what chance might bring, last peaked. It is followed afresh from there in each tick,
so it depends on ticks alone and not on how the samples arrived.
"""

import math

import numpy as np
from numpy.typing import NDArray

from airtally.core.air import SCALE, STILL, RecentAir, foreground_similarity, similarity
from airtally.core.fingerprint import CODE_WORDS, KEY_MARKS, LIVELY, TELLING
from airtally.core.model import Model
from airtally.core.segment import Entry
from airtally.core.verify import significance
from airtally_models.jit import helper, kernel

_PATIENCE_S, _SHORT_PATIENCE_S = 4.0, 1.0
"""How long a trail goes on without a new peak: usually, and while its significance is not yet promising."""
_PROMISING = {"ad": 12.0, "music": 6.5}
_TOLL, _SLIP_PRICE = 1.6, 0.85
"""In units of the model's `chance`: charged for each second, and for each slip."""
_BAND = 7
_STILL_DOUBT, _CALM_DOUBT = 0.12, 0.17
_LEAST_BEND, _MOST_BEND = 0.04, 0.3
_CALM_FIRMNESS = 0.3
"""Where little moves, a bend is mostly noise."""
_EQUALLY_GOOD = {"audio": 0.0, "video": 0.08}

# The columns of a path: a record's slice (from the trail's origin), its similarities, and whether the air held
# nothing (0), something (1), or something that moved while the reference did (2).
# For pictures, also where between the neighbouring slices the record fits best, and how sharply.
AT, SIMILARITY, FOREGROUND, SOUNDING, LEAN, FIRMNESS = range(6)


class Trail:
    """`path` has a row for each record, filled from `lowest` to `highest`; the evidence runs from `tail` to `head`."""

    def __init__(
        self,
        model: Model,
        entry: Entry,
        view: int,
        index: int,
        at: int,
        air: RecentAir,
        stop: int,
        loosely: bool = False,
    ) -> None:
        """Record `index` lines up with slice `at`, or, `loosely`, with the best slice near it."""
        # A station can reframe a picture in mid-spot, so each of its slices is taken in the view that fits best.
        framed = model.medium == "video"
        self._views = (air.codes.reshape(-1, air.codes.shape[2]) if framed else air.codes[view]), air.codes.shape[1]
        if loosely:
            reach = model.slices_in(model.slice_s)
            first, last = max(at - reach, stop - air.kept) - air.first, min(at + reach, stop - 1) - air.first
            records, stride = entry.fingerprint.records[index:], entry.fingerprint.stride
            totals = _opening_totals(*self._views, first, last, stop - air.first, records, stride)
            # A shot that hardly moves fits almost as well a little later, but not earlier.
            at = air.first + first + int(np.argmax(totals >= totals.max() - _EQUALLY_GOOD[model.medium]))
        self.entry, self.view, self.origin = entry, view, at
        self.kind, self.stride = entry.reference.kind, entry.fingerprint.stride
        self.model, self._records = model, entry.fingerprint.records
        record_s = self._record_s = self.stride * model.hop_s
        self._toll, self._price = _TOLL * model.chance, _SLIP_PRICE * model.chance / record_s
        self.path = np.empty((len(self._records), 6), np.float32)
        self.path[index, AT] = 0
        self.tail, self.lowest, tail_at, self._sum, _ = self._follow(index, -1, _PATIENCE_S, air, stop)
        self.start_s = self.end_s = self._seconds(tail_at)
        self.head, self.highest, self.alive = index, index, True
        self._sum += float(self.path[index, SIMILARITY])
        self.significance = math.inf
        self.advance(air, stop)

    def _follow(
        self, index: int, direction: int, patience_s: float, air: RecentAir, stop: int
    ) -> tuple[int, int, int, float, bool]:
        bounds = stop - air.kept - air.first, stop - air.first
        rules = self._toll, self._price, round(patience_s / self._record_s)
        step, origin = direction * self.stride, self.origin - air.first
        return _follow(*self._views, bounds, origin, self._records, index, step, rules, self.path)

    def _seconds(self, at: int) -> float:
        return (self.origin + at) * self.model.hop_s + self.model.slice_s / 2

    def advance(self, air: RecentAir, stop: int) -> None:
        patience_s = _SHORT_PATIENCE_S if self.significance < _PROMISING[self.kind] else _PATIENCE_S
        self.head, self.highest, head_at, gained, self.alive = self._follow(self.head, 1, patience_s, air, stop)
        self.end_s, self._sum = self._seconds(head_at), self._sum + gained
        self.significance = significance(
            self.model, self._sum * self._record_s, self.end_s - self.start_s + self._record_s
        )

    def slice_at(self, index: int) -> int:
        """Where a record lines up, or would if the trail went straight on."""
        known = min(max(index, self.tail), self.head)
        return self.origin + int(self.path[known, AT]) + (index - known) * self.stride

    @property
    def slice_after(self) -> int:
        """Where the reference would begin again, were it repeated at once."""
        rest = round(self.entry.fingerprint.duration_s / self.model.hop_s) - self.head * self.stride
        return self.slice_at(self.head) + rest

    def evidence(self, start_s: float = -np.inf, end_s: float = np.inf) -> float:
        """Within a stretch of the air."""
        model = self.model
        offset_s = self.origin * model.hop_s + model.slice_s / 2
        first, last = (start_s - offset_s) / model.hop_s, (end_s - offset_s) / model.hop_s
        return _total(self.path, self.tail, self.head, first, last) * self.stride * model.hop_s


@helper
def _best_view(
    air: NDArray[np.uint32], span: int, at: int, records: NDArray[np.uint32], index: int
) -> tuple[float, int]:
    """The highest similarity, and its row, among views that lie `span` rows apart."""
    best, best_row, row = -2.0, at, at
    while row < len(air):
        frozen = air[row, STILL] and records[index, CODE_WORDS] & LIVELY
        likeness = 0.0 if frozen else similarity(air, row, records, index)
        if span < len(air) and not records[index, CODE_WORDS] & LIVELY:
            # A calm picture can go by what it shows, whatever noise or a ticker does to the bits that look at motion.
            doubt = _CALM_DOUBT if records[index, CODE_WORDS] & KEY_MARKS else _STILL_DOUBT
            likeness = max(likeness, foreground_similarity(air, row, records, index) - doubt)
        if likeness > best:
            best, best_row = likeness, row
        row += span
    return best, best_row


@kernel
def _opening_totals(
    air: NDArray[np.uint32], span: int, first: int, last: int, stop: int, records: NDArray[np.uint32], stride: int
) -> NDArray[np.float64]:
    totals = np.zeros(last - first + 1)
    for at in range(first, last + 1):
        for index in range(min(8, len(records), (stop - 1 - at) // stride + 1)):
            totals[at - first] += _best_view(air, span, at + index * stride, records, index)[0]
    return totals


@kernel
def _total(path: NDArray[np.float32], tail: int, head: int, first: float, last: float) -> float:
    total = 0.0
    for index in range(head, tail - 1, -1):
        if path[index, AT] < first:
            break
        if path[index, AT] <= last:
            total += path[index, SIMILARITY]
    return total


@kernel
def _follow(
    air: NDArray[np.uint32],
    span: int,
    bounds: tuple[int, int],
    origin: int,
    records: NDArray[np.uint32],
    anchor: int,
    step: int,
    rules: tuple[float, float, int],
    path: NDArray[np.float32],
) -> tuple[int, int, int, float, bool]:
    """Viterbi over a band of alignments that moves with the best one, `step` slices a record from `anchor`.

    Fills in `path`, and returns the record at the peak, the last one reached, the peak's slice, the similarity
    gained up to there, and whether only the air ran out.
    """
    toll, price, patience = rules
    direction, middle = (1 if step > 0 else -1), _BAND // 2
    anchor_at = origin + int(path[anchor, AT])
    room = (bounds[1] - anchor_at if step > 0 else anchor_at - bounds[0]) * 9 // 8 // abs(step) + 2
    most = max(0, min(room, len(records) - 1 - anchor if step > 0 else anchor))
    centres, came_from = np.empty(most + 1, np.int64), np.zeros((most + 1, _BAND), np.int8)
    scores, fresh = np.full(_BAND, -1e9), np.empty(_BAND)
    scores[middle], centres[0] = 0.0, anchor_at
    best, peak, peak_lane, peak_score, idle, taken, waiting = middle, 0, middle, 0.0, 0, 0, False
    while taken < most and idle < patience:
        index = anchor + (taken + 1) * direction
        moved = 1 if best > middle else -1 if best < middle else 0
        centre = centres[taken] + step + moved
        if not bounds[0] <= centre < bounds[1]:
            waiting = True
            break
        taken += 1
        centres[taken] = centre
        telling = records[index, CODE_WORDS] & TELLING != 0
        for lane in range(_BAND):
            score, source = -1e9, middle
            for earlier in range(max(0, lane + moved - 1), min(_BAND, lane + moved + 2)):
                option = scores[earlier] - (0.0 if earlier == lane + moved else price)
                if option > score:
                    score, source = option, earlier
            at = centre + lane - middle
            if not bounds[0] <= at < bounds[1]:
                score = -1e9
            elif telling:
                score += _best_view(air, span, at, records, index)[0] - toll
            fresh[lane], came_from[taken, lane] = score, source
        scores, fresh, best = fresh, scores, 0
        for lane in range(1, _BAND):
            best = lane if scores[lane] > scores[best] else best
        idle += telling
        if scores[best] > peak_score:
            peak, peak_lane, peak_score, idle = taken, best, scores[best], 0
    lane = peak_lane
    for back in range(peak, 0, -1):
        path[anchor + back * direction, AT] = centres[back] + lane - middle - origin
        lane = came_from[back, lane]
    # Past the peak the path goes straight on, so that what is missing there is measured without favour.
    last, gained = -1, 0.0
    while last < taken:
        index = anchor + (last + 1) * direction
        if last >= peak:
            path[index, AT] = path[index - direction, AT] + step
        at = origin + int(path[index, AT])
        if not bounds[0] <= at < bounds[1]:
            break
        telling = records[index, CODE_WORDS] & TELLING != 0
        likeness, row = _best_view(air, span, at, records, index)
        path[index, SIMILARITY] = likeness if telling else 0.0
        path[index, FOREGROUND] = foreground_similarity(air, row, records, index)
        moved_too = not air[row, STILL] and records[index, CODE_WORDS] & KEY_MARKS != 0
        path[index, SOUNDING] = 1 + moved_too if air[row, SCALE] else 0
        path[index, LEAN] = path[index, FIRMNESS] = 0.0
        if span < len(air) and telling and bounds[0] < at < bounds[1] - 1:
            before, after = (
                _best_view(air, span, at - 1, records, index)[0],
                _best_view(air, span, at + 1, records, index)[0],
            )
            bend = 2 * likeness - before - after
            if bend > _LEAST_BEND:
                path[index, LEAN] = min(1.0, max(-1.0, (after - before) / (2 * bend)))
                path[index, FIRMNESS] = min(bend - _LEAST_BEND, _MOST_BEND) * max(0.0, likeness) ** 2
                path[index, FIRMNESS] *= 1.0 if records[index, CODE_WORDS] & LIVELY else _CALM_FIRMNESS
        last += 1
        gained += path[index, SIMILARITY] if 0 < last <= peak else 0.0
    # The anchor must stay within the air that is kept, however long the reference is silent.
    waiting = waiting and anchor_at + peak * step > bounds[0] + (bounds[1] - bounds[0]) // 8
    head = anchor + peak * direction
    return head, anchor + max(last, 0) * direction, int(path[head, AT]), gained, waiting
