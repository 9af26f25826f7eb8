"""Which files a user means by a list of files and folders."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from airtally.errors import MediaError

_SOUND = "aac ac3 adts aif aifc aiff amr ape au bwf caf dts eac3 ec3 flac latm m4a m4b mka mp1 mp2 mp3 mpa oga ogg opus"
_MORE_SOUND = "g722 rf64 spx tta w64 wav weba wma wv"
_PICTURES = "3gp asf avi dv flv gxf m2t m2ts m4v mkv mov mp4 mpeg mpg mts mxf ogv ts vob webm wmv"
MEDIA_SUFFIXES = frozenset(f".{suffix}" for suffix in f"{_SOUND} {_MORE_SOUND} {_PICTURES}".split())


def find_media(paths: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, in the order given, with folders walked in order of name.

    In a folder, hidden entries and files without a media suffix are passed over. Any other path is returned as it
    is, even if it does not exist, so that reading it names the fault.
    """
    found: dict[str, Path] = {}
    for path in map(Path, paths):
        for file in _walk(path, set()) if os.path.isdir(path) else [path]:  # noqa: PTH112 (Path.is_dir can raise)
            found.setdefault(os.path.abspath(file), file)  # noqa: PTH100 (a link keeps its own name)
    return list(found.values())


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in visited:
        return
    visited.add(real)
    try:
        entries = [(entry, entry.is_dir()) for entry in sorted(folder.iterdir()) if not entry.name.startswith(".")]
    except OSError as error:
        raise MediaError(f"The folder {folder} cannot be listed: {error.strerror}.") from error
    for entry, is_folder in entries:
        if is_folder:
            yield from _walk(entry, visited)
        elif entry.suffix.lower() in MEDIA_SUFFIXES:
            yield entry
