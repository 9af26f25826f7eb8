"""Matching from Python: whole recordings with `scan`, and air as it arrives with `Monitor`."""

import hashlib
import math
import os
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airtally.catalogue import open_table
from airtally.core.airing import Airing, AiringEvent
from airtally.core.pictures import FPS, Pictures
from airtally.core.pipeline import Pipeline
from airtally.errors import TableUnavailableError
from airtally.media.arrays import ArrayConverter
from airtally.media.convert import check_rate
from airtally.media.frame_arrays import FrameQueue, conform_frames
from airtally.media.samples import Gap, Samples
from airtally.scanning import Scan, Scanner, play
from airtally.settings import Settings

_REFRESH_S = 1.0
_HEAD_VALUES = 1 << 18


def scan(
    source: str | os.PathLike[str] | ArrayLike,
    rate: int | None = None,
    *,
    channel: str | None = None,
    sound_only: bool = False,
    settings: Settings | None = None,
) -> list[Airing]:
    """The airings in a file, or in an array of samples at `rate`, in order of start.

    A file's pictures are matched too, unless `sound_only`.
    Raises an `AirtallyError` if the catalogue is empty, the table is unavailable or any of the source is unreadable.
    """
    if isinstance(source, str | os.PathLike) != (rate is None):
        raise TypeError("An array needs its `rate`, and a file takes none.")
    with open_table(settings or Settings.from_environment()) as table:
        scanner = Scanner(table, sound_only=sound_only)
        if isinstance(source, str | os.PathLike):
            path = Path(source)
            result = scanner.scan_file(path, channel or path.stem)
        else:
            result = _scan_array(scanner, np.asarray(source), rate or 0, channel or "array")
    if result.error:
        raise result.error
    return result.airings


def _scan_array(scanner: Scanner, samples: NDArray[Any], rate: int, channel: str) -> Scan:
    def read(target_rate: int) -> Iterator[Samples]:
        converter = ArrayConverter(rate, target_rate)
        yield from converter.feed(samples)
        yield converter.finish()

    namespace = hashlib.sha256(samples.flat[:_HEAD_VALUES].tobytes()).hexdigest()
    return scanner.scan(read, channel, namespace, once=False)


class Monitor:
    """Follows one channel, given as blocks of samples at `rate`, with or without pictures.

    Times are seconds since its first sample. It notices references that are added or removed while it runs.
    Use it from one thread at a time.
    """

    def __init__(self, rate: int, *, channel: str = "live", settings: Settings | None = None) -> None:
        check_rate(rate)
        self._table = open_table(settings or Settings.from_environment())
        try:
            self._snapshot = self._table.snapshot()
        except BaseException:
            self._table.close()
            raise
        self._refreshed_at = time.monotonic()
        self._converter = ArrayConverter(rate, self._snapshot.model.rate)
        # Every monitor's timeline starts at zero, so positions alone would repeat the ids of an earlier one.
        self._pipeline = Pipeline(self._snapshot, channel, uuid.uuid4().hex)
        self._events: list[AiringEvent] = []
        self._finished = False
        self._rate = rate
        self._frames = FrameQueue(self._snapshot.model.rate)

    def feed(
        self, samples: ArrayLike | None, pictures: ArrayLike | None = None, *, pictures_start_s: float = 0
    ) -> list[AiringEvent]:
        """The events that this block decides.

        `pictures` are grey frames of any size, (n, height, width) uint8, ten a second. The first lies
        `pictures_start_s` into the block. Without `samples`, the pictures keep the time.

        After a `TableUnavailableError` the block counts as not heard. Go on with the next: times stay right.
        After a `ModelError` the catalogue has moved to another model: call `finish`, and make a new monitor.
        """
        self._check_open()
        if samples is None and pictures is None:
            raise ValueError("Give samples, pictures or both. To pass time, call `skip`.")
        if not 0 <= pictures_start_s < math.inf:
            raise ValueError(f"Pictures cannot start {pictures_start_s} seconds into their block.")
        shown = None if pictures is None else Pictures(pictures_start_s, conform_frames(pictures))
        outage = self._refresh()
        if samples is None and shown:
            outage = self._match(self._converter.finish(), outage)
            seconds = shown.start_s + len(shown.frames) / FPS
            blocks: list[Samples] = [np.zeros(round(seconds * self._snapshot.model.rate), np.float32).view(Gap)]
        else:
            array = np.asarray(samples)
            blocks = list(self._converter.feed(array))
            seconds = max(array.shape) / self._rate if array.size else 0
        self._frames.put(seconds, shown)
        for block in blocks:
            outage = self._match(block, outage)
        return self._hand_over(outage)

    def skip(self, seconds: float) -> list[AiringEvent]:
        """Moves the time on over a stretch that was not heard."""
        self._check_open()
        if not 0 <= seconds < math.inf:
            raise ValueError(f"Cannot skip {seconds} seconds.")
        outage = self._match(self._converter.finish())
        self._events += self._pipeline.skip(seconds)
        return self._hand_over(outage)

    def finish(self) -> list[AiringEvent]:
        """Ends the airings that are still open, and closes the monitor."""
        self._check_open()
        with self:
            self._match(self._converter.finish())
            return self._events + self._pipeline.finish()

    def close(self) -> None:
        """Lets go of the table. Unlike `finish`, this drops open airings."""
        self._finished = True
        self._table.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._finished:
            raise ValueError("This monitor has finished. Make a new one.")

    def _refresh(self) -> TableUnavailableError | None:
        if time.monotonic() - self._refreshed_at < _REFRESH_S:
            return None
        try:
            snapshot = self._table.snapshot()
        except TableUnavailableError as error:
            return error
        if snapshot is not self._snapshot:
            self._pipeline.use(snapshot)
            self._snapshot = snapshot
        self._refreshed_at = time.monotonic()
        return None

    def _match(self, block: Samples, outage: TableUnavailableError | None = None) -> TableUnavailableError | None:
        rate = self._snapshot.model.rate
        for scene in self._frames.scenes(block):
            if outage:
                self._events += self._pipeline.skip(len(scene.samples) / rate)
                continue
            try:
                self._events += play(self._pipeline, scene, rate)
            except TableUnavailableError as error:
                self._refreshed_at, outage = -math.inf, error
        return outage

    def _hand_over(self, outage: TableUnavailableError | None) -> list[AiringEvent]:
        """Events decided before an outage are kept for the next call."""
        if outage:
            raise outage
        events, self._events = self._events, []
        return events
