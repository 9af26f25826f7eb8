"""Brings a table into step with its catalogue.

- The caller holds the catalogue's lock, so nothing else changes the database or the table meanwhile.
- Segments never change, and the manifest that names them is published last. A writer that dies leaves the old
  table, and leftovers that the next one sweeps.
- One manifest names both media's segments, so no reader ever sees one medium of a change without the other.
- Segments are always built from the database, so damage in the table is never copied.
- A reference that changes in any way, if only by an alias, dies in its old row and is written to a new one.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from airtally.core.reference import Medium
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
    """`codes` are those of each medium that has a model. Sound always has one."""

    def __init__(self, shelf: Shelf, codes: Mapping[Medium, Codes], policy: MergePolicy) -> None:
        self._shelf, self._codes, self._policy = shelf, codes, policy
        self._models = {medium: each.model for medium, each in codes.items() if each.model}
        self._generation = codes["audio"].generation()
        self._published: Manifest | None = None

    def sync(self, *, merge: bool = True, rebuild: bool = False) -> None:
        """Publish what changed or was lost. Only then, with `merge`, do the merges that may take long."""
        self._shelf.claim(self._generation.catalogue_id)
        self._published = Manifest.if_readable(self._shelf.manifest())
        self._sweep()
        try:
            base = None if rebuild else self._published
            held = {medium: self._catch_up(medium, base and base.of(medium)) for medium in self._models}
            self._publish(held)
            for medium in held:
                while merge and (chosen := self._overdue(held[medium])):
                    held[medium] = self._rewrite(medium, held[medium], chosen, {})
                    self._publish(held)
        except TableRefusedError:
            raise
        except TableUnavailableError:
            # Give back the room that a half-written segment takes. The first error is the one worth telling.
            with suppress(TableUnavailableError):
                self._published = Manifest.if_readable(self._shelf.manifest())
                self._sweep()
            raise

    def _catch_up(self, medium: Medium, base: Manifest | None) -> list[_Held]:
        codes = self._codes[medium]
        if base is None or base.model_id != self._models[medium].id or not codes.descends_from(base.generation):
            return self._rewrite(medium, [], [], codes.sizes())
        intact = self._shelf.intact(base.segments)
        changed = codes.changed_since(base.generation)
        held = [self._hold(info, changed) for info, whole in zip(base.segments, intact, strict=True) if whole]
        held = [segment for segment in held if len(segment.serials)]
        new = codes.sizes(since=base.generation if all(intact) else None)
        if not all(intact):
            kept = {serial for segment in held for serial in segment.serials.tolist()}
            new = {serial: size for serial, size in new.items() if serial not in kept}
        chosen = self._policy.absorbed([segment.size for segment in held], sum(new.values())) if new else []
        return self._rewrite(medium, held, chosen, new)

    def _overdue(self, held: Sequence[_Held]) -> list[int]:
        sizes = [segment.size for segment in held]
        return self._policy.overdue(sizes, [segment.info.records - segment.size for segment in held])

    def _hold(self, info: SegmentInfo, changed: Sequence[int] = ()) -> _Held:
        rows = self._shelf.rows(info)
        dead = np.isin(rows.serials, changed)
        dead[list(info.dead)] = True
        info = replace(info, dead=tuple(np.flatnonzero(dead).tolist()))
        return _Held(info, rows.serials[~dead], np.diff(rows.starts)[~dead])

    def _rewrite(
        self, medium: Medium, held: Sequence[_Held], chosen: Sequence[int], new: dict[int, int]
    ) -> list[_Held]:
        """Store the `chosen` segments and the `new` references, merged. Returns all of the medium's segments."""
        for index in chosen:
            new = new | held[index].by_serial()
        result = [segment for index, segment in enumerate(held) if index not in chosen]
        for serials in self._policy.split(new):
            layout = read_model(self._models[medium].data).keys
            result.append(self._hold(self._shelf.write(uuid.uuid4().hex, layout, self._entries(medium, serials))))
        return result

    def _publish(self, held: Mapping[Medium, Sequence[_Held]]) -> None:
        parts = {
            medium: Manifest(self._generation, model.id, tuple(each.info for each in held[medium]), model.data)
            for medium, model in self._models.items()
        }
        manifest = replace(parts["audio"], video=parts.get("video"))
        if manifest != self._published:
            # Redis may have been emptied, and even taken, while the segments were written.
            self._shelf.claim(self._generation.catalogue_id)
            if not all(self._shelf.intact(manifest.all_segments)):
                raise TableUnavailableError(f"Part of the table in {self._shelf.place} was lost as it was written.")
            self._shelf.publish(manifest.to_bytes())
            self._published = manifest
            self._sweep()

    def _entries(self, medium: Medium, serials: Sequence[int]) -> Iterator[Entry]:
        model_id = self._models[medium].id
        for entry in self._codes[medium].entries(serials):
            if entry.fingerprint.model_id != model_id:
                raise ModelError(
                    f"The codes of {entry.reference.id} come from model {entry.fingerprint.model_id}, "
                    f"but the table is for model {model_id}."
                )
            yield entry

    def _sweep(self) -> None:
        self._shelf.sweep({info.name for info in self._published.all_segments} if self._published else set())
