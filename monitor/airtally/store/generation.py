"""Names the state of the catalogue that a table reflects."""

from typing import NamedTuple


class Generation(NamedTuple):
    """The random `stamp` tells it from a generation of the same number made after a backup was restored."""

    catalogue_id: str
    number: int
    stamp: str


LATEST_GENERATION = "SELECT catalogue.id, number, stamp FROM catalogue, generations ORDER BY number DESC LIMIT 1"
