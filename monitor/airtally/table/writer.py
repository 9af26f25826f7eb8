"""Brings a table into step with its catalogue.

- The caller holds the catalogue's lock, so nothing else changes the database or the table meanwhile.
- Segments never change, and the manifest that names them is published last. A writer that dies leaves the old
  table, and leftovers that the next one sweeps.
- Segments are always built from the database, so damage in the table is never copied.
- A reference that changes in any way, if only by an alias, dies in its old row and is written to a new one.
"""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from airtally.core.segment import Entry
from airtally.errors import ModelError, TableUnavailableError
from airtally.store.codes import Codes
from airtally.store.stored_model import read_model
from airtally.table.manifest import Manifest, SegmentInfo
from airtally.table.merging import MergePolicy
from airtally.table.shelf import Shelf, TableRefusedError


@dataclass(frozen=True, eq=False)
class _Held:
    """A stored segment, with the serials and sizes of its live rows."""

    info: SegmentInfo
    serials: NDArray[np.int64]
    sizes: NDArray[np.int64]

    @property
    def size(self) -> int:
        return int(self.sizes.sum())

    def by_serial(self) -> dict[int, int]:
        return dict(zip(self.serials.tolist(), self.sizes.tolist(), strict=True))


class TableWriter:
    def __init__(self, shelf: Shelf, codes: Codes, policy: MergePolicy) -> None:
        assert codes.model is not None, "a medium has no table before it has a model"
        self._shelf, self._codes, self._model, self._policy = shelf, codes, codes.model, policy
        self._layout = read_model(codes.model.data).keys
        self._generation = codes.generation()
        self._published: Manifest | None = None

    def sync(self, *, merge: bool = True, rebuild: bool = False) -> None:
        """Publish what changed or was lost. Only then, with `merge`, do the merges that may take long."""
        self._shelf.claim(self._generation.catalogue_id)
        self._published = Manifest.if_readable(self._shelf.manifest())
        self._sweep()
        try:
            held = self._catch_up(None if rebuild else self._published)
            while merge and (chosen := self._overdue(held)):
                held = self._rewrite(held, chosen, {})
        except TableRefusedError:
            raise
        except TableUnavailableError:
            # Give back the room that a half-written segment takes. The first error is the one worth telling.
            with suppress(TableUnavailableError):
                self._published = Manifest.if_readable(self._shelf.manifest())
                self._sweep()
            raise

    def _catch_up(self, base: Manifest | None) -> list[_Held]:
        if base is None or base.model_id != self._model.id or not self._codes.descends_from(base.generation):
            return self._rewrite([], [], self._codes.sizes())
        intact = self._shelf.intact(base.segments)
        changed = self._codes.changed_since(base.generation)
        held = [self._hold(info, changed) for info, whole in zip(base.segments, intact, strict=True) if whole]
        held = [segment for segment in held if len(segment.serials)]
        new = self._codes.sizes(since=base.generation if all(intact) else None)
        if not all(intact):
            kept = {serial for segment in held for serial in segment.serials.tolist()}
            new = {serial: size for serial, size in new.items() if serial not in kept}
        chosen = self._policy.absorbed([segment.size for segment in held], sum(new.values())) if new else []
        return self._rewrite(held, chosen, new)

    def _overdue(self, held: Sequence[_Held]) -> list[int]:
        sizes = [segment.size for segment in held]
        return self._policy.overdue(sizes, [segment.info.records - segment.size for segment in held])

    def _hold(self, info: SegmentInfo, changed: Sequence[int] = ()) -> _Held:
        rows = self._shelf.rows(info)
        dead = np.isin(rows.serials, changed)
        dead[list(info.dead)] = True
        info = replace(info, dead=tuple(np.flatnonzero(dead).tolist()))
        return _Held(info, rows.serials[~dead], np.diff(rows.starts)[~dead])

    def _rewrite(self, held: Sequence[_Held], chosen: Sequence[int], new: dict[int, int]) -> list[_Held]:
        """Publish the table in which the `chosen` segments and the `new` references are merged."""
        for index in chosen:
            new = new | held[index].by_serial()
        result = [segment for index, segment in enumerate(held) if index not in chosen]
        for serials in self._policy.split(new):
            result.append(self._hold(self._shelf.write(uuid.uuid4().hex, self._layout, self._entries(serials))))
        infos = tuple(segment.info for segment in result)
        manifest = Manifest(self._generation, self._model.id, infos, self._model.data)
        if manifest != self._published:
            # Redis may have been emptied, and even taken, while the segments were written.
            self._shelf.claim(self._generation.catalogue_id)
            if not all(self._shelf.intact(infos)):
                raise TableUnavailableError(f"Part of the table in {self._shelf.place} was lost as it was written.")
            self._shelf.publish(manifest.to_bytes())
            self._published = manifest
            self._sweep()
        return result

    def _entries(self, serials: Sequence[int]) -> Iterator[Entry]:
        for entry in self._codes.entries(serials):
            if entry.fingerprint.model_id != self._model.id:
                raise ModelError(
                    f"The codes of {entry.reference.id} come from model {entry.fingerprint.model_id}, "
                    f"but the table is for model {self._model.id}."
                )
            yield entry

    def _sweep(self) -> None:
        self._shelf.sweep({info.name for info in self._published.segments} if self._published else set())
