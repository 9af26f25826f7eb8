"""The table in Redis. No command names two keys."""

import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from airtally.core.keys import KeyLayout
from airtally.core.segment import Entry, LocalSegment, Segment
from airtally.errors import TableUnavailableError
from airtally.table.manifest import Manifest, SegmentInfo
from airtally.table.packing import PackedSegment, Rows, pack_segment
from airtally.table.redis_link import RedisLink
from airtally.table.redis_segment import GRACE_S, POSTINGS_PER_PAGE, RedisSegment, copy_bytes, pages_of
from airtally.table.shelf import TableRefusedError

_BYTES_PER_WRITE = 1 << 20


class RedisShelf:
    """Segments are built in nameless files in `scratch`. Readers copy up to `memory_bytes` of them."""

    def __init__(self, url: str, prefix: str, scratch: Path, memory_bytes: int) -> None:
        self._link = RedisLink(url)
        self.place = self._link.place
        self._owner_key = f"{prefix}:owner"
        self._manifest_key = f"{prefix}:manifest"
        self._names_key = f"{prefix}:segments"
        self._segment_prefix = f"{prefix}:segment:"
        self._scratch, self._memory_bytes = scratch, memory_bytes
        self._open: dict[str, Segment] = {}

    def check(self, catalogue_id: str | None) -> None:
        with self._link.client() as client:
            # Hosted Redis often forbids CONFIG, but not INFO.
            policy = client.info("memory").get("maxmemory_policy", "noeviction")
        if policy != "noeviction":
            raise TableRefusedError(
                f"{self.place} has maxmemory-policy {policy}, under which it may drop parts of the table. "
                "Set it to noeviction."
            )
        if catalogue_id is not None and self._owner() not in (None, catalogue_id):
            raise TableRefusedError(
                f"{self.place} holds the table of another catalogue. To change that catalogue, use its home folder; "
                "to only match against it, use an empty one; to keep both, set AIRTALLY_REDIS_PREFIX."
            )

    def claim(self, catalogue_id: str) -> None:
        self.check(catalogue_id)
        with self._link.client() as client:
            if not client.exists(self._owner_key) and not client.set(self._owner_key, catalogue_id, nx=True):
                self.check(catalogue_id)

    def manifest(self, limit: int | None = None) -> bytes:
        with self._link.client() as client:
            return cast(bytes, client.getrange(self._manifest_key, 0, (limit or 0) - 1))

    def publish(self, manifest: bytes) -> None:
        with self._link.client() as client:
            client.set(self._manifest_key, manifest)

    def write(self, name: str, layout: KeyLayout, entries: Iterable[Entry]) -> SegmentInfo:
        try:
            with tempfile.TemporaryFile(dir=self._scratch) as file:
                info = pack_segment(name, file, layout, entries, per_slot=POSTINGS_PER_PAGE)
                packed = PackedSegment.map(file)
        except OSError as error:
            raise TableUnavailableError(f"The table cannot be built in {self._scratch}: {error.strerror}.") from error
        count = 0
        with self._link.client() as client:
            client.sadd(self._names_key, name)
            for batch in _batches(pages_of(packed)):
                client.hset(self._segment_prefix + name, mapping=cast(Any, dict(enumerate(batch, count))))
                count += len(batch)
        return replace(info, size=count)

    def intact(self, infos: Sequence[SegmentInfo]) -> list[bool]:
        with self._link.client() as client, client.pipeline(transaction=False) as pipeline:
            for info in infos:
                pipeline.hlen(self._segment_prefix + info.name)
            return [length == info.size for length, info in zip(pipeline.execute(), infos, strict=True)]

    def rows(self, info: SegmentInfo) -> Rows:
        return self._segment(info).rows

    def open(self, layouts: Mapping[SegmentInfo, KeyLayout]) -> dict[str, Segment]:
        infos = list(layouts)
        segments = {info.name: self._open[info.name] for info in infos if info.name in self._open}
        copied = [info for info in infos if isinstance(segments.get(info.name), LocalSegment)]
        spare = self._memory_bytes - sum(map(copy_bytes, copied))
        # Every segment costs the same number of look-ups, so the smallest save the most for their memory.
        for info in sorted((info for info in infos if info.name not in segments), key=copy_bytes):
            spare -= copy_bytes(info)
            segment = self._segment(info)
            segments[info.name] = segment.copy(layouts[info]) if spare >= 0 else segment
        self._open = segments
        return segments

    def sweep(self, keep: Collection[str]) -> None:
        with self._link.client() as client:
            listed = {name.decode() for name in cast(set[bytes], client.smembers(self._names_key))}
            for name in listed.difference(keep):
                client.expire(self._segment_prefix + name, GRACE_S)
                client.srem(self._names_key, name)
            if unlisted := set(keep) - listed:
                client.sadd(self._names_key, *unlisted)

    def close(self) -> None:
        self._open = {}
        self._link.close()

    def _segment(self, info: SegmentInfo) -> RedisSegment:
        return RedisSegment(self._link, self._segment_prefix + info.name, info)

    def _owner(self) -> str | None:
        """The manifest speaks for an owner key that was lost."""
        with self._link.client() as client:
            if owner := client.get(self._owner_key):
                return cast(bytes, owner).decode()
        manifest = Manifest.if_readable(self.manifest())
        return manifest.generation.catalogue_id if manifest else None


def _batches(pages: Iterable[bytes]) -> Iterator[list[bytes]]:
    batch: list[bytes] = []
    size = 0
    for page in pages:
        if size > _BYTES_PER_WRITE:
            yield batch
            batch, size = [], 0
        batch.append(page)
        size += len(page) + 32
    yield batch
