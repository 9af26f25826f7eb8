import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from airtally_workers.spooling.file import Item, SpoolFormatError
from airtally_workers.spooling.spool import Spool
from streams import eventually


def spool_in(folder, **bounds):
    return Spool(folder, "test", sync=False, **bounds)


def drain(spool):
    bodies = []
    while (batch := spool.peek(7)).items:
        bodies += [item.body for item in batch.items]
        spool.drop(batch)
    return bodies


def test_an_item_takes_the_place_of_one_with_its_key(tmp_path):
    spool = spool_in(tmp_path)
    spool.put([Item("old", "key"), Item("other")])
    in_flight = spool.peek(1)
    spool.put([Item("older", "key")])
    spool.put([Item("new", "key")])
    spool.drop(in_flight)
    assert drain(spool) == ["other", "new"]


def test_the_living_keep_their_own_and_the_dead_are_taken_over(tmp_path):
    spools = [spool_in(tmp_path) for _ in range(3)]
    for number, spool in enumerate(spools):
        spool.put([Item(str(number))], {str(number): "note"})
    spools[0].close()
    spools[2].close()
    heir = spool_in(tmp_path)
    assert (drain(heir), sorted(heir.inheritance()), heir.inheritance()) == (["0", "2"], ["0", "2"], {})
    assert (drain(spool_in(tmp_path)), drain(spools[1])) == ([], ["1"])


def test_a_torn_write_costs_only_what_it_was_writing(tmp_path):
    spool, chance = spool_in(tmp_path / "whole"), random.Random(1)
    for number in range(20):
        spool.put([Item(f"{number}a"), Item(f"{number}b")])
    everything, lengths = [item.body for item in spool.peek(99).items], set()
    for trial in range(20):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(trial))
        log = folder / "test-0.spool-wal"
        log.write_bytes(log.read_bytes()[: chance.randrange(log.stat().st_size)] + chance.randbytes(5000))
        bodies = drain(spool_in(folder))
        assert (bodies, len(bodies) % 2) == (everything[: len(bodies)], 0)
        lengths.add(len(bodies))
    assert len(lengths) > 5


def test_a_damaged_file_is_set_aside(tmp_path, caplog):
    (tmp_path / "test-0.spool").write_text("not a spool " * 100)
    spool = spool_in(tmp_path)
    spool.put([Item("a")])
    assert (drain(spool), spool.on_disk, "is damaged" in caplog.text) == (["a"], True, True)
    assert len(list(tmp_path.glob("*.damaged-*"))) == 1


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "test-0.spool")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(SpoolFormatError, match="newer"):
        spool_in(tmp_path)


def test_disk_and_then_memory_fill_to_their_bounds_and_the_spool_recovers(tmp_path, caplog):
    spool = spool_in(tmp_path, max_disk_bytes=64_000, max_memory_bytes=20_000)
    bodies = [f"{number:1000}" for number in range(100)]
    lost = [item.body for body in bodies for item in spool.put([Item(body)])]
    assert spool.put([Item("vital", essential=True)]) == []
    assert (spool.on_disk, caplog.text.count("wait in memory"), caplog.text.count("being lost")) == (False, 1, 1)
    assert 0 < len(lost) < 70
    assert drain(spool) + lost == [*bodies[: -len(lost)], "vital", *bodies[-len(lost) :]]
    eventually(lambda: spool.put([Item("again", "key")]) or spool.on_disk)
    assert (spool.close(), drain(spool_in(tmp_path))) == (0, ["again"])
