import numpy as np
import pytest

from airtally.core.decoders import codes_of, decode_list, decode_single, distance
from airtally.models import default_model

QUERY = np.zeros((2, 1), np.uint8)
REFERENCES = {"far": QUERY + 0b1111, "near": QUERY + 0b1, "middling": QUERY + 0b11}


@pytest.mark.parametrize("width", [3, 4, 16])
@pytest.mark.parametrize("slices", [1, 7, 30])
def test_distance_is_the_least_share_of_differing_bits_over_all_offsets(width, slices):
    rng = np.random.default_rng(0)
    reference, query = (rng.integers(0, 256, (count, width), np.uint8) for count in (30, slices))
    shares = [np.unpackbits(reference[at : at + slices] ^ query).mean() for at in range(31 - slices)]
    assert distance(reference, query) == pytest.approx(min(shares))


def test_the_list_holds_those_strictly_under_the_threshold_with_the_nearest_first():
    assert list(decode_list(REFERENCES, QUERY, 0.5).items()) == [("near", 0.125), ("middling", 0.25)]


def test_the_single_output_is_the_nearest_but_never_a_guess():
    assert [decode_single(REFERENCES, QUERY, threshold) for threshold in (1, 0.2, 0.125)] == ["near", "near", None]
    assert decode_single({}, QUERY, 1) is None


def test_a_tie_for_nearest_is_listed_but_gives_no_single_output():
    tied = REFERENCES | {"twin": QUERY + 0b10}
    assert (set(decode_list(tied, QUERY, 0.2)), decode_single(tied, QUERY, 0.2)) == ({"near", "twin"}, None)
    assert decode_single(tied | {"same": QUERY}, QUERY, 0.2) == "same"


def test_a_reference_shorter_than_the_query_never_matches():
    assert decode_list({"short": QUERY[:1]}, QUERY, 1) == {}


def test_unusable_queries_are_refused():
    with pytest.raises(ValueError, match="as wide as"):
        distance(QUERY, np.zeros((2, 2), np.uint8))
    with pytest.raises(ValueError, match="less than one slice"):
        codes_of(default_model(), np.zeros(100, np.float32))
