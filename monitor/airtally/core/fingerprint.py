"""A reference's codes, as they are stored."""

import struct
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from airtally.errors import ModelError

CODE_WORDS = 4
RECORD_WORDS = CODE_WORDS + 1
"""A record is a code of up to 128 bits and one word of marks."""

KEY_MARKS = 0xFF
"""One bit for each key of the code that is entered in the table."""
TELLING = 1 << 8
"""The slice can serve as evidence: it is neither silence nor a steady tone."""
AUDIBLE = 1 << 9
"""The slice is telling, and loud enough that its absence would be noticed."""
LIVELY = 1 << 10
"""The pictures clearly move, so a still cannot stand in for them."""
FOREGROUND_SHIFT = 16
"""From here, one bit for each byte of the code that the reference's most prominent content decided."""

_FORMAT = 1
_HEADER = struct.Struct("<HH16sddd")


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """`records` is (n, RECORD_WORDS): every `stride`-th slice. Content outside the audible span is silence."""

    model_id: str
    stride: int
    duration_s: float
    audible_start_s: float
    audible_end_s: float
    records: NDArray[np.uint32]

    def header(self) -> bytes:
        """Everything but the records."""
        times = self.duration_s, self.audible_start_s, self.audible_end_s
        return _HEADER.pack(_FORMAT, self.stride, self.model_id.encode(), *times)

    @classmethod
    def from_header(cls, header: bytes, records: NDArray[np.uint32]) -> "Fingerprint":
        version, stride, model_id, duration_s, start_s, end_s = _HEADER.unpack_from(header)
        if version != _FORMAT:
            raise ModelError(f"These codes are in format {version}, which a newer Airtally wrote. Upgrade this one.")
        return cls(model_id.decode(), stride, duration_s, start_s, end_s, records)

    def to_bytes(self) -> bytes:
        return self.header() + self.records.astype("<u4").tobytes()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Fingerprint":
        return cls.from_header(data, np.frombuffer(data, "<u4", offset=_HEADER.size).reshape(-1, RECORD_WORDS))
