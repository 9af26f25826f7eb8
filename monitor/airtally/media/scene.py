"""What a source with a picture track yields in place of bare samples."""

from dataclasses import dataclass

from airtally.core.pictures import Pictures
from airtally.media.samples import Samples


@dataclass(frozen=True, eq=False)
class Scene:
    """A block of sound and the pictures within it. The samples keep the time.

    Where there is no sound, because the source has no such track or lost it, they are a `Gap`. Where there are no
    pictures, `pictures` is None; a block in which they stop and resume is cut in two.
    """

    samples: Samples
    pictures: Pictures | None


@dataclass(frozen=True)
class Cue:
    """An SCTE-35 splice message. It takes effect `after_s` from the end of the sound that came before it."""

    kind: str
    """`out` as a break begins, `in` as it ends, or else `signal`."""
    after_s: float
    event_id: int | None
    duration_s: float | None
    description: str
    raw: bytes
