"""Finds where the picture lies within a frame, as bars and squeeze-backs come and go.

No one answer is always right: a dark scene looks like a bar, and a horizon like its edge. So there are three,
and each becomes a view. *Peeled* is what remains of this frame without its flat, straight-edged borders. *Held* is
the largest of those in the last seconds. *Inset* is the last box, of the frame's own shape, that had sharp edges
all round, whatever is drawn outside it.
"""

import numpy as np
from numpy.typing import NDArray

from airtally.core.pictures import FPS, HEIGHT, WIDTH, Frames
from airtally_models.jit import helper, kernel

_HELD_FRAMES = 8 * FPS
_FLAT, _EDGE = 5, 10
"""In grey levels: the most that a border varies, and the least that a picture differs from it."""
_LOGO_SHARE, _DARK = 0.15, 40
_LINES = 5
_SMALLEST_INSET, _LARGEST_INSET, _INSET_EDGE_SHARE = 0.45, 0.96, 0.5

# Sides are numbered left, top, right, bottom; a side's depth is how far in the picture begins.


class Borders:
    def __init__(self) -> None:
        self._depths = np.full((_HELD_FRAMES, 4), WIDTH, np.int64)
        self._inset = np.array([0.0, 0.0, WIDTH, HEIGHT])
        self._count = 0

    def follow(self, frames: Frames) -> NDArray[np.float64]:
        """(3, frames, 4): the left, top, right and bottom of the peeled, held and inset boxes."""
        frames, boxes = np.array(frames, np.uint8), np.empty((3, len(frames), 4))
        self._count = _follow_bars(frames, self._depths, self._count, boxes)
        _follow_inset(frames, self._inset, boxes[2], np.zeros((2, WIDTH + 1, WIDTH + 1), np.int16))
        return boxes


def steady_box(frames: Frames) -> NDArray[np.float64]:
    """The picture within a reference: a border counts only if it is deep, and there in every frame."""
    flat, edged = np.zeros((2, len(frames), 4), np.int64)
    shown = np.array([_peel(*row) for row in zip(np.array(frames, np.uint8), flat, edged, strict=True)], bool)
    depths = np.zeros(4)
    if shown.any():
        least = flat[shown].min(axis=0)
        seen = (edged[shown] & (flat[shown] <= least + 1)).mean(axis=0) >= 0.25
        depths = np.where(seen & (least >= 0.04 * np.array([WIDTH, HEIGHT] * 2)), least + 0.5, 0.0)
    return np.array([depths[0], depths[1], WIDTH - depths[2], HEIGHT - depths[3]])


@helper
def _differing(frame: Frames, side: int, depth: int, first: int, stop: int, grey: np.int64, by: int) -> float:
    """The share of a line, `depth` in from a side, that differs from `grey`."""
    count = 0
    for along in range(first, stop):
        if side & 1:
            value = frame[depth if side == 1 else HEIGHT - 1 - depth, along]
        else:
            value = frame[along, depth if side == 0 else WIDTH - 1 - depth]
        count += 1 if abs(np.int64(value) - grey) > by else 0
    return count / max(1, stop - first)


@kernel
def _peel(frame: Frames, flat: NDArray[np.int64], edged: NDArray[np.int64]) -> bool:
    """Fills in how deep each side is flat, and whether the picture begins there at once. False for a blank frame."""
    greys = np.zeros(4, np.int64)
    for side in range(4):
        flat[side] = edged[side] = 0
    # A second round takes the bars of a picture that is itself inside a border of another colour.
    for _ in range(2):
        for side in range(4):
            across = (side + 1) & 1
            first, stop = flat[across], (WIDTH if side & 1 else HEIGHT) - flat[across + 2]
            size = HEIGHT if side & 1 else WIDTH
            depth = flat[side] + (flat[side] > 0)
            middle, line = (first + stop) // 2, depth if side < 2 else size - 1 - depth
            grey = np.int64(frame[line, middle] if side & 1 else frame[middle, line])
            began = depth
            while depth < size and _differing(frame, side, depth, first, stop, grey, _FLAT) <= _LOGO_SHARE:
                depth += 1
            if depth == size:
                return False
            if depth > began + (began > 0) and depth < 0.4 * size and (not began or grey < _DARK):
                flat[side], greys[side] = depth, grey
            elif not began and depth >= 0.4 * size:
                flat[side], greys[side] = int(0.4 * size), grey
    for side in range(4):
        across = (side + 1) & 1
        first, stop = flat[across], (WIDTH if side & 1 else HEIGHT) - flat[across + 2]
        edged[side] = flat[side] > 0 and _differing(frame, side, flat[side] + 1, first, stop, greys[side], _EDGE) > 0.5
    # A squeeze-back keeps the frame's shape, so one sharp side vouches for another that happens to blend in.
    shaped = abs((flat[0] + flat[2]) / WIDTH - (flat[1] + flat[3]) / HEIGHT) < 0.03
    if shaped and edged[0] + edged[1] + edged[2] + edged[3]:
        for side in range(4):
            edged[side] = flat[side] > 0
    return True


@kernel
def _follow_bars(frames: Frames, recent: NDArray[np.int64], count: int, boxes: NDArray[np.float64]) -> int:
    """`recent` is a ring of the depths in the last frames that showed anything; `count` says how many there were."""
    flat, edged, held = np.zeros(4, np.int64), np.zeros(4, np.int64), np.zeros(4, np.int64)
    for at in range(len(frames)):
        shown = _peel(frames[at], flat, edged)
        for side in range(4):
            held[side] = WIDTH if count else 0
            for row in range(len(recent)):
                held[side] = min(held[side], recent[row, side])
            last = recent[(count - 1) % len(recent), side] if count else 0
            if shown:
                # Without an edge to go by, a border is kept for as long as it stays flat.
                last = flat[side] if edged[side] else last if last <= flat[side] else min(held[side], flat[side])
                recent[count % len(recent), side] = last
                held[side] = min(held[side], last) if count else last
            flat[side] = last
        count += shown
        # Bars come in pairs, so one that a ticker covers is taken from the other.
        squeezed = (held[0] > 0 or held[2] > 0) and (held[1] > 0 or held[3] > 0)
        for side in range(4):
            size = HEIGHT if side & 1 else WIDTH
            for box, depth in enumerate((flat[side], held[side] if squeezed else max(held[side], held[side ^ 2]))):
                inward = depth + 0.5 if depth else 0.0
                boxes[box, at, side] = inward if side < 2 else size - inward
    return count


@kernel
def _follow_inset(
    frames: Frames, inset: NDArray[np.float64], boxes: NDArray[np.float64], edges: NDArray[np.int16]
) -> None:
    """`edges[0, x, y]` counts the upright edge pixels at x above y, and `edges[1, y, x]` the level ones left of x."""
    lines = np.zeros((2, _LINES + 2), np.int64)
    for at in range(len(frames)):
        frame = frames[at]
        for axis in range(2):
            size, length = (WIDTH, HEIGHT) if axis == 0 else (HEIGHT, WIDTH)
            for line in range(2, size - 2):
                for along in range(length):
                    if axis == 0:
                        a, b, c, d = (
                            frame[along, line - 2],
                            frame[along, line - 1],
                            frame[along, line + 1],
                            frame[along, line + 2],
                        )
                    else:
                        a, b, c, d = (
                            frame[line - 2, along],
                            frame[line - 1, along],
                            frame[line + 1, along],
                            frame[line + 2, along],
                        )
                    step = abs(np.int64(c) - np.int64(b))
                    beside = min(abs(np.int64(b) - np.int64(a)), abs(np.int64(d) - np.int64(c)))
                    edges[axis, line, along + 1] = edges[axis, line, along] + (step > _EDGE + 4 * beside)
            lines[axis, 0], lines[axis, 1] = 0, size
            for rank in range(2, _LINES + 2):
                best = 0
                for line in range(2, size - 2):
                    free = True
                    for earlier in range(2, rank):
                        free &= abs(line - lines[axis, earlier]) > 2
                    best = line if free and edges[axis, line, length] > edges[axis, best, length] else best
                lines[axis, rank] = best
        _choose_inset(edges, lines, inset)
        for side in range(4):
            boxes[at, side] = inset[side]


@helper
def _edge_share(edges: NDArray[np.int16], axis: int, line: int, first: int, stop: int) -> float:
    """The frame's own sides count as sharp."""
    if line == 0 or line == (WIDTH if axis == 0 else HEIGHT):
        return 1.0
    return float((edges[axis, line, stop] - edges[axis, line, first]) / (stop - first))


@kernel
def _choose_inset(edges: NDArray[np.int16], lines: NDArray[np.int64], inset: NDArray[np.float64]) -> None:
    best = _INSET_EDGE_SHARE
    for left in lines[0]:
        for right in lines[0]:
            scale = (right - left) / WIDTH
            if not _SMALLEST_INSET <= scale <= _LARGEST_INSET:
                continue
            for top in lines[1]:
                for bottom in lines[1]:
                    if abs((bottom - top) / HEIGHT - scale) > 0.045:
                        continue
                    upright = min(_edge_share(edges, 0, left, top, bottom), _edge_share(edges, 0, right, top, bottom))
                    level = min(_edge_share(edges, 1, top, left, right), _edge_share(edges, 1, bottom, left, right))
                    if min(upright, level) > best:
                        best = min(upright, level)
                        inset[0], inset[2] = left + 0.5 * (left > 0), min(right + 0.5, WIDTH)
                        inset[1], inset[3] = top + 0.5 * (top > 0), min(bottom + 0.5, HEIGHT)
