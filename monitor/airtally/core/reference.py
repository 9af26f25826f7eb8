"""What the catalogue knows of a reference. Imports nothing heavy, so that listing stays quick."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["ad", "music"]
Medium = Literal["audio", "video"]


@dataclass(frozen=True)
class Reference:
    """One version of a catalogued ad or track. `aliases` are the other ids of the same content."""

    id: str
    kind: Kind
    duration_s: float
    version: int = 1
    aliases: tuple[str, ...] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    media: tuple[Medium, ...] = ("audio",)
