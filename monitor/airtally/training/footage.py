"""Makes matching pairs of pictures: varied cuts of some footage, and the same cuts after a broadcast."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from airtally.core.framings import placing
from airtally.core.luminance import VideoFeatures
from airtally.core.pictures import FPS, HEIGHT, WIDTH, Frames
from airtally.errors import AirtallyError
from airtally.media import read_media
from airtally.media.scene import Scene
from airtally.parallel import parallel_map
from airtally.training.pairs import Pairs

SHOT_FRAMES = 4 * FPS
_EXCERPT_FRAMES = 3 * FPS
_SHOTS_PER_FILE, _MOST_SHOTS = 40, 2000
_LEAST_CONTRAST = 4
_CLOCK_RATE = 8000


def gather_shots(
    files: Sequence[Path], seed: int, advance: Callable[[], None], skipped: Callable[[str], None]
) -> list[Frames]:
    """For each usable file, in a random order, a bounded sample of its shots: (shots, SHOT_FRAMES, HEIGHT, WIDTH)."""
    most = max(1, min(_SHOTS_PER_FILE, _MOST_SHOTS // max(1, len(files))))
    order = [files[index] for index in np.random.default_rng(seed).permutation(len(files))]
    kept = []
    for outcome in parallel_map(lambda path: _shots(path, most, seed), order):
        advance()
        if isinstance(outcome.error, AirtallyError):
            skipped(str(outcome.error))
        elif len(shots := outcome.result()):
            kept.append(shots)
        else:
            skipped(f"{outcome.item} holds less than {SHOT_FRAMES // FPS} s of pictures.")
    return kept[:_MOST_SHOTS]


def _shots(path: Path, most: int, seed: int) -> Frames:
    rng, rest = np.random.default_rng(seed), np.empty((0, HEIGHT, WIDTH), np.uint8)
    shots: list[tuple[float, Frames]] = []
    for block in read_media(path, _CLOCK_RATE):
        if isinstance(block, Scene) and block.pictures:
            rest = np.concatenate([rest, block.pictures.frames])
        while len(rest) >= SHOT_FRAMES:
            if rest[SHOT_FRAMES // 2].std() > _LEAST_CONTRAST:
                shots = sorted([*shots, (rng.random(), rest[:SHOT_FRAMES].copy())], key=lambda shot: shot[0])[:most]
            rest = rest[SHOT_FRAMES:]
    return np.array([frames for _, frames in shots], np.uint8).reshape(-1, SHOT_FRAMES, HEIGHT, WIDTH)


def _cut(shots: Frames, rng: np.random.Generator) -> Frames:
    """One more frame than an excerpt: mirrored or not, forwards or backwards."""
    first = rng.integers(SHOT_FRAMES - _EXCERPT_FRAMES)
    frames: Frames = shots[rng.integers(len(shots)), first : first + _EXCERPT_FRAMES + 1]
    return frames[:: rng.choice([1, -1]), :, :: rng.choice([1, -1])]


def _compressed(frames: Frames, rng: np.random.Generator) -> Frames:
    """Through the thesis's codec, WMV, at a rate that is harsh for frames this small."""
    encoder = av.CodecContext.create("wmv2", "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = WIDTH, HEIGHT, "yuv420p", Fraction(1, FPS)
    encoder.bit_rate, encoder.thread_count = int(rng.uniform(30_000, 120_000)), 1
    planes = np.full((len(frames), HEIGHT * 3 // 2, WIDTH), 128, np.uint8)
    planes[:, :HEIGHT] = frames
    packets = []
    for number, plane in enumerate(planes):
        frame = av.VideoFrame.from_ndarray(plane, "yuv420p")
        frame.pts = number
        packets += encoder.encode(frame)
    decoder = av.CodecContext.create("wmv2", "r")
    decoder.width, decoder.height, decoder.extradata, decoder.thread_count = WIDTH, HEIGHT, encoder.extradata, 1
    return np.stack([out.to_ndarray()[:HEIGHT] for packet in packets for out in decoder.decode(packet)]).astype(
        np.uint8
    )


def _aired(frames: Frames, rng: np.random.Generator) -> Frames:
    """At another frame rate and phase, with some of: other levels, noise, a logo, compression."""
    late = np.clip(rng.uniform(0, 0.4) + rng.uniform(-0.15, 0.15, (len(frames) - 1, 1, 1)), 0, 1).astype(np.float32)
    shown = frames[:-1] * (1 - late) + frames[1:] * late
    if rng.random() < 0.5:
        shown = 128 + rng.uniform(0.7, 1.1) * (255 * (shown / 255) ** np.float32(rng.uniform(0.65, 1.5)) - 128)
    if rng.random() < 0.3:
        shown = shown + rng.uniform(1, 4) * rng.standard_normal(shown.shape, np.float32)
    if rng.random() < 0.3:
        x, y = rng.choice([4, WIDTH - 22]), rng.choice([3, HEIGHT - 14])
        shown[:, y : y + 10, x : x + 18] = rng.uniform(0, 255)
    aired = np.clip(np.rint(shown), 0, 255).astype(np.uint8)
    return _compressed(aired, rng) if rng.random() < 0.5 else aired


def _reframed(placed: NDArray[np.float64], rng: np.random.Generator, *, undone: bool) -> NDArray[np.float64]:
    """Cropped, tilted or shifted: as in the thesis, or by what is left once the nearest view has `undone` it."""
    zoom, tilt, shift = (
        rng.uniform(0.965, 1.035),
        rng.uniform(-3, 3) * (rng.random() < 0.3),
        rng.uniform(-0.01, 0.01, 2),
    )
    if not undone:
        zoom, tilt, shift = [
            (0.866, 0, np.zeros(2)),
            (1, 10, np.zeros(2)),
            (1, 0, np.array([1 / 16, -1 / 12])),
            (zoom, tilt, shift),
        ][rng.integers(4)]
    centre, half = (placed[:2] + placed[2:4]) / 2, (placed[2:4] - placed[:2]) / 2
    centre = centre + 2 * half * shift
    return np.array([*(centre - zoom * half), *(centre + zoom * half), np.radians(tilt)])


def make_picture_pairs(
    features: VideoFeatures, files: Sequence[Frames], count: int, seed: int, advance: Callable[[], None]
) -> Pairs:
    """Each excerpt is a random part of the frame, so that little footage gives much variety."""
    # A grid over the whole frame is the thesis's, which is trained to bear what the views would undo.
    undone = features.left > 0

    def pair(number: int) -> tuple[NDArray[np.int16], NDArray[np.int16]]:
        rng = np.random.default_rng((seed, number))
        frames, zoom = _cut(files[number % len(files)], rng), rng.uniform(0.55, 1)
        room = (1 - zoom) / 2 * np.array([WIDTH, HEIGHT]) * rng.uniform(-1, 1, 2)
        placed = placing(zoom, zoom) + np.array([*room, *room, 0])
        clean = features.extract(frames[:-1], np.tile(placed, (1, _EXCERPT_FRAMES, 1)))
        reframed = np.tile(_reframed(placed, rng, undone=undone), (1, _EXCERPT_FRAMES, 1))
        return features.level(clean[0]), features.level(features.extract(_aired(frames, rng), reframed)[0])

    return Pairs.made_by(pair, count, advance)
