"""Which parts of a code serve as keys.

A model's bits are ordered by place (frequency, for sound), so a key is a run of neighbouring bits and
survives when a voice or a logo covers the rest. Beside each key go 32 check bits from around it, with
which most chance postings are rejected without fetching their code.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airtally_models.jit import inlined

CHECK_BITS = 32


class KeyLayout(NamedTuple):
    """`count` keys of `bits` bits, spread evenly over a code of `code_bits`."""

    code_bits: int
    count: int
    bits: int

    @property
    def bucket_bits(self) -> int:
        """A bucket's number is the key's index followed by its value."""
        return self.bits + (self.count - 1).bit_length()


@inlined
def key_start(layout: KeyLayout, index: int) -> int:
    return index * (layout.code_bits - layout.bits) // max(1, layout.count - 1)


@inlined
def _bits_at(code: NDArray[np.uint32], start: int, count: int) -> int:
    word = start >> 5
    pair = np.uint64(code[word]) | np.uint64(code[min(word + 1, 3)]) << np.uint64(32)
    return int(np.int64(pair >> np.uint64(start & 31)) & ((1 << count) - 1))


@inlined
def bucket_of(layout: KeyLayout, code: NDArray[np.uint32], index: int) -> int:
    return index << layout.bits | _bits_at(code, key_start(layout, index), layout.bits)


@inlined
def check_of(layout: KeyLayout, code: NDArray[np.uint32], index: int) -> int:
    start = key_start(layout, index)
    count = min(CHECK_BITS, layout.code_bits - layout.bits)
    above = min(layout.code_bits - start - layout.bits, max(count // 2, count - start))
    below = count - above
    upper = _bits_at(code, min(start + layout.bits, 127), above)
    return upper << below | _bits_at(code, start - below, below)
