"""From a file to its codes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from airtally.core import enrol
from airtally.core.fingerprint import Fingerprint
from airtally.core.model import Model
from airtally.errors import MediaError
from airtally.media import read_audio
from airtally.media.samples import Samples


class Coded(NamedTuple):
    fingerprint: Fingerprint
    sketch: bytes


class _NamedError(MediaError):
    """Its message already begins with the file's name."""


def code_file(model: Model, path: Path) -> Coded:
    try:
        fingerprint = enrol.fingerprint(model, _blocks(path, model.rate))
    except _NamedError:
        raise
    except MediaError as error:
        raise MediaError(f"{path} {error}") from error
    return Coded(fingerprint, enrol.sketch(fingerprint))


def _blocks(path: Path, rate: int) -> Iterator[Samples]:
    try:
        yield from read_audio(path, rate)
    except MediaError as error:
        raise _NamedError(str(error)) from error
