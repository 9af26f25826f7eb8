"""From a file to the codes of its sound and of its pictures, in one pass."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from airtally.catalogue.reel import Reel
from airtally.core import enrol
from airtally.core.fingerprint import Fingerprint
from airtally.core.model import Model
from airtally.core.reference import Medium
from airtally.errors import MediaError
from airtally.media import read_media
from airtally.media.samples import Gap, Samples
from airtally.media.scene import Scene
from airtally.models import default_model


class Models(dict[Medium, Model]):
    """A medium that has no model yet gets the shipped one, which is loaded only if it is asked for."""

    def __missing__(self, medium: Medium) -> Model:
        return default_model(medium)


class Coded(NamedTuple):
    fingerprint: Fingerprint
    sketch: bytes


@dataclass
class Coding:
    """The usable `tracks` of a file, sound first. `faults` say why others are not, and read on from its name."""

    path: Path
    tracks: dict[Medium, Coded] = field(default_factory=dict)
    faults: dict[Medium, str] = field(default_factory=dict)

    @property
    def duration_s(self) -> float:
        return next(iter(self.tracks.values())).fingerprint.duration_s

    def track(self, medium: Medium) -> Coded:
        if medium not in self.tracks:
            raise MediaError(f"{self.path} {self.faults.get(medium, 'has no pictures.')}")
        return self.tracks[medium]

    def keep(self, medium: Medium, fingerprint: Fingerprint) -> None:
        self.tracks[medium] = Coded(fingerprint, enrol.sketch(fingerprint))


class _UnreadableError(Exception):
    """Carries a fault of the whole file past the handling of one track's."""


def code_file(models: Models, path: Path) -> Coding:
    """Raises unless at least one track could be found on the air."""
    coding = Coding(path)
    with closing(Reel()) as reel:
        try:
            _code_sound(models["audio"], coding, reel)
        except _UnreadableError as error:
            raise MediaError(str(error)) from error
        if reel.count:
            _code_pictures(models["video"], coding, reel)
    if coding.tracks:
        return coding
    if "video" not in coding.faults:
        raise MediaError(f"{path} {coding.faults['audio']}")
    sound, pictures = coding.faults["audio"], coding.faults["video"]
    raise MediaError(f"{path} has no usable track. Sound: it {sound} Pictures: it {pictures}")


def _code_sound(model: Model, coding: Coding, reel: Reel) -> None:
    """Leaves the pictures that come with it on the `reel`."""
    heard = ended = False

    def blocks() -> Iterator[Samples]:
        nonlocal heard, ended
        position = 0
        try:
            for block in read_media(coding.path, model.rate):
                samples = block.samples if isinstance(block, Scene) else block
                if isinstance(block, Scene) and block.pictures:
                    reel.add(position / model.rate + block.pictures.start_s, block.pictures.frames)
                heard = heard or not isinstance(samples, Gap)
                position += len(samples)
                yield samples
        except MediaError as error:
            raise _UnreadableError(error) from error
        ended = True

    try:
        coding.keep("audio", enrol.fingerprint(model, blocks()))
    except MediaError as error:
        if not ended:
            raise _UnreadableError(f"{coding.path} {error}") from error
        coding.faults["audio"] = "has no sound." if reel.count and not heard else str(error)


def _code_pictures(model: Model, coding: Coding, reel: Reel) -> None:
    from airtally.core.enrol_pictures import can_be_found, fingerprint_pictures

    try:
        fingerprint = fingerprint_pictures(model, reel.play())
    except MediaError as error:
        coding.faults["video"] = str(error)
        return
    if coding.tracks or can_be_found(fingerprint):
        coding.keep("video", fingerprint)
    else:
        coding.faults["video"] = "shows only a still, which cannot be found without sound."
