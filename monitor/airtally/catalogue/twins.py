"""Finds the recording of which a file is a re-encode."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from airtally.catalogue.coding import Coded, Coding
from airtally.core import enrol
from airtally.core.reference import Medium
from airtally.store.codes import Codes


class TwinFinder:
    def __init__(self) -> None:
        self._sketches: dict[Medium, _Sketches] = defaultdict(_Sketches)

    def find(self, codes: Mapping[Medium, Codes], coding: Coding) -> Iterator[int]:
        """The serials of live recordings with the same media, and the same content in each, oldest first."""
        first, track = next(iter(coding.tracks.items()))
        for serial in self._sketches[first].alike(codes[first], track.sketch):
            if all(_agrees(each, serial, coding.tracks.get(medium)) for medium, each in codes.items()):
                yield serial


def _agrees(codes: Codes, serial: int, track: Coded | None) -> bool:
    other = codes.fingerprint(serial) if codes.model else None
    if track is None or other is None:
        return track is None and other is None
    return enrol.same_content(track.fingerprint, other)


class _Sketches:
    """Remembers the sketches that it has read. Serials only rise, so each search reads just the new ones."""

    def __init__(self) -> None:
        self._serials: list[int] = []
        self._sketches = bytearray()

    def alike(self, codes: Codes, sketch: bytes) -> list[int]:
        for serial, known in codes.sketches(after=self._serials[-1] if self._serials else 0):
            self._serials.append(serial)
            self._sketches += known
        if not self._serials:
            return []
        sketches = np.frombuffer(self._sketches, np.uint8).reshape(len(self._serials), -1)
        return sorted(self._serials[index] for index in enrol.alike(sketch, sketches))
