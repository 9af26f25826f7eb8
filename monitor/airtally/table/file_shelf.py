"""The embedded table: a folder of memory-mapped files."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from airtally.core.keys import KeyLayout
from airtally.core.segment import Entry, Segment
from airtally.errors import TableUnavailableError
from airtally.store.durable import replacing
from airtally.table.manifest import SegmentInfo
from airtally.table.packing import PackedSegment, Rows, pack_segment

_SUFFIX = ".segment"


class FileShelf:
    def __init__(self, folder: Path) -> None:
        self.place = str(folder)
        self._folder = folder
        self._draft = folder / "draft"
        self._open: dict[str, Segment] = {}

    def check(self, catalogue_id: str | None) -> None:
        """The folder lies in the catalogue's home, so whatever is in it is the catalogue's to replace."""

    claim = check

    def manifest(self, limit: int | None = None) -> bytes:
        with self._errors():
            try:
                with (self._folder / "manifest").open("rb") as file:
                    return file.read(limit)
            except FileNotFoundError:
                return b""

    def publish(self, manifest: bytes) -> None:
        with self._errors(), replacing(self._folder / "manifest", self._draft) as file:
            file.write(manifest)

    def write(self, name: str, layout: KeyLayout, entries: Iterable[Entry]) -> SegmentInfo:
        with self._errors(), replacing(self._path(name), self._draft) as file:
            return pack_segment(name, file, layout, entries)

    def intact(self, infos: Sequence[SegmentInfo]) -> list[bool]:
        with self._errors():
            return [self._is_intact(info) for info in infos]

    def rows(self, info: SegmentInfo) -> Rows:
        return self._map(info).rows

    def open(self, layouts: Mapping[SegmentInfo, KeyLayout]) -> dict[str, Segment]:
        self._open = {info.name: self._open.get(info.name) or self._map(info).segment() for info in layouts}
        return self._open

    def sweep(self, keep: Collection[str]) -> None:
        with self._errors():
            self._draft.unlink(missing_ok=True)
            for path in self._folder.glob(f"*{_SUFFIX}"):
                if path.stem not in keep:
                    path.unlink(missing_ok=True)

    def close(self) -> None:
        self._open = {}

    def _path(self, name: str) -> Path:
        return self._folder / f"{name}{_SUFFIX}"

    def _is_intact(self, info: SegmentInfo) -> bool:
        try:
            with self._path(info.name).open("rb") as file:
                return PackedSegment.is_whole(file, info.size)
        except FileNotFoundError:
            return False

    def _map(self, info: SegmentInfo) -> PackedSegment:
        with self._errors(), self._path(info.name).open("rb") as file:
            return PackedSegment.map(file)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TableUnavailableError(f"The table in {self.place} cannot be used: {error.strerror}.") from error
