"""Finds the recording of which a file is a re-encode."""

from collections.abc import Iterator

import numpy as np

from airtally.catalogue.coding import Coded
from airtally.core import enrol
from airtally.store.codes import Codes


class TwinFinder:
    """Remembers the sketches that it has read. Serials only rise, so each search reads just the new ones."""

    def __init__(self) -> None:
        self._serials: list[int] = []
        self._sketches = bytearray()

    def find(self, codes: Codes, coded: Coded) -> Iterator[int]:
        """The serials of live recordings with the same content, oldest first."""
        for serial, sketch in codes.sketches(after=self._serials[-1] if self._serials else 0):
            self._serials.append(serial)
            self._sketches += sketch
        for serial in self._alike(coded.sketch):
            other = codes.fingerprint(serial)
            if other is not None and enrol.same_content(coded.fingerprint, other):
                yield serial

    def _alike(self, sketch: bytes) -> list[int]:
        if not self._serials:
            return []
        sketches = np.frombuffer(self._sketches, np.uint8).reshape(len(self._serials), -1)
        return sorted(self._serials[index] for index in enrol.alike(sketch, sketches))
