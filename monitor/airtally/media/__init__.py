"""Files, packets and arrays in; mono samples at one rate, and small grey frames, out.

Names load on first use, so that finding files costs neither FFmpeg nor numba.
"""

from typing import TYPE_CHECKING

from airtally.lazy import lazy_exports

if TYPE_CHECKING:
    from airtally.media.arrays import conform
    from airtally.media.files import read_audio, read_media
    from airtally.media.find import find_media

__all__ = ["conform", "find_media", "read_audio", "read_media"]

__getattr__ = lazy_exports(
    __name__,
    {
        "conform": "airtally.media.arrays",
        "find_media": "airtally.media.find",
        "read_audio": "airtally.media.files",
        "read_media": "airtally.media.files",
    },
)
