"""The thesis's decoders (Yu 2015, section 3.3): exhaustive search by plain Hamming distance.

Codes are packed, (slices, bytes), with one for every slice, as `codes_of` gives them.
"""

from collections.abc import Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from airtally.core.model import Model
from airtally_models.jit import kernel, popcount

Codes = NDArray[np.uint8]
Name = TypeVar("Name")


def codes_of(model: Model, samples: NDArray[np.float32]) -> Codes:
    """From mono samples at the model's rate."""
    features, _ = model.sound.extract(np.ascontiguousarray(samples, np.float32))
    if len(features) < model.slice_frames:
        raise ValueError(f"{len(samples) / model.rate:.2f} s is less than one slice of {model.slice_s:.2f} s")
    return model.encoder.encode(features)


def distance(reference: Codes, query: Codes) -> float:
    """Equation 3.6, as a share of the query's bits: the least over all offsets. Infinite if the query is longer."""
    if query.ndim != 2 or reference.shape[1:] != query.shape[1:] or not query.size:
        raise ValueError("the query must be a non-empty array of codes, (slices, bytes), as wide as the reference's")
    if len(query) > len(reference):
        return np.inf
    word: type[np.unsignedinteger] = np.uint64 if query.shape[1] % 8 == 0 else np.uint8
    words = [np.ascontiguousarray(codes, np.uint8).view(word) for codes in (reference, query)]
    return _least_distance(words[0].ravel(), words[1].ravel(), words[0].shape[1]) / (8 * query.size)


@kernel
def _least_distance(reference: NDArray[np.unsignedinteger], query: NDArray[np.unsignedinteger], width: int) -> int:
    least = 1 << 62
    for offset in range(0, len(reference) - len(query) + 1, width):
        part, total = reference[offset:], 0
        for at in range(len(query)):
            total += popcount(part[at] ^ query[at])
        least = min(least, total)
    return least


def decode_list(references: Mapping[Name, Codes], query: Codes, threshold: float) -> dict[Name, float]:
    """Equation 3.8: every reference nearer than `threshold`, a share of differing bits, with the nearest first."""
    distances = ((name, distance(codes, query)) for name, codes in references.items())
    return dict(sorted((pair for pair in distances if pair[1] < threshold), key=lambda pair: pair[1]))


def decode_single(references: Mapping[Name, Codes], query: Codes, threshold: float) -> Name | None:
    """Equation 3.7: the nearest reference, if it is nearer than `threshold` and than every other."""
    ranked = list(decode_list(references, query, threshold).items())
    return ranked[0][0] if ranked and (len(ranked) == 1 or ranked[0][1] < ranked[1][1]) else None
