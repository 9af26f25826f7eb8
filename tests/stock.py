"""A catalogue of random codes, for testing tables without any sound."""

import numpy as np

from airtally.catalogue.keeper import Keeper, adopt
from airtally.core.fingerprint import RECORD_WORDS, TELLING, Fingerprint
from airtally.core.keys import bucket_of
from airtally.core.segment import position_bits
from airtally.models import default_model
from airtally.store.codes import Codes


def random_fingerprint(seed, count=200, model_id=None):
    model = default_model("audio")
    random = np.random.default_rng(seed)
    records = random.integers(0, 1 << 32, (count, RECORD_WORDS), np.uint32)
    records[:, -1] = random.integers(0, 1 << model.keys.count, count) | TELLING
    return Fingerprint(model_id or model.id, 4, count / 8, 0.0, count / 8, records)


class Stock:
    """`held` is what the table should hold: each id's records."""

    def __init__(self, settings, policy=None):
        self.settings = settings
        self.keeper = Keeper(settings, policy)
        self.held = {}
        self._seed = 0

    def add(self, *ids, count=200, model_id=None):
        with self.keeper.changing() as (connection, register):
            codes = Codes(connection, "audio")
            adopt(codes, default_model("audio"))
            for id in ids:
                self._seed += 1
                fingerprint = random_fingerprint(self._seed, count, model_id)
                serial = register.add_recording(fingerprint.duration_s)
                codes.put(serial, fingerprint, b"")
                register.add_version(id, serial, f"hash of {id}", "ad", {})
                self.held[id] = fingerprint.records.tobytes()

    def remove(self, *ids):
        with self.keeper.changing() as (_, register):
            for id in ids:
                register.retire(register.current(id))
                del self.held[id]


def entries(snapshot):
    """The live entries, by id."""
    found = [
        segment.entry(row)
        for segment, live in zip(snapshot.segments, snapshot.live, strict=True)
        for row in np.flatnonzero(live)
    ]
    by_id = {entry.reference.id: entry for entry in found}
    assert len(by_id) == len(found), "a reference is live in two rows"
    return by_id


def contents(snapshot):
    return {id: entry.fingerprint.records.tobytes() for id, entry in entries(snapshot).items()}


def keys_of(layout, records):
    """(offset, bucket) for each key that the records enter in the table."""
    return [
        (offset, bucket_of(layout, records, offset, index))
        for offset, record in enumerate(records)
        for index in range(layout.count)
        if record[-1] >> index & 1
    ]


def look_up(snapshot, buckets):
    """(serial, offset, bucket) of each live posting in these buckets, found as the matcher finds them."""
    found = set()
    for segment, live in zip(snapshot.segments, snapshot.live, strict=True):
        bits = position_bits(int(segment.starts[-1]))
        slots, directory, postings = segment.slots(np.array(buckets, np.uint32))
        for bucket, slot in zip(buckets, slots, strict=True):
            for posting in postings[directory[slot] : directory[slot + 1]].tolist():
                low_bits, position = divmod(posting >> 32, 1 << bits)
                row = np.searchsorted(segment.starts, position, "right") - 1
                if low_bits == bucket % (1 << 32 - bits) and live[row]:
                    found.add((int(segment.serials[row]), position - int(segment.starts[row]), bucket))
    return found
