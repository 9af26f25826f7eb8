"""The copy of its model that a catalogue keeps, and hands on to its table."""

from typing import NamedTuple

from airtally.core.model import Model
from airtally.errors import ModelError


class StoredModel(NamedTuple):
    id: str
    shipped: bool
    data: bytes


def read_model(data: bytes) -> Model:
    try:
        return Model.from_bytes(data)
    except ModelError as error:
        raise ModelError(f"The catalogue's model {error}") from error
