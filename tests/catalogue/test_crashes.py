"""Real processes, really killed."""

import multiprocessing
import os
import signal
from dataclasses import replace

import pytest

from airtally.catalogue import Catalogue, batches, open_table
from airtally.settings import Settings
from airtally.store.codes import Codes
from airtally.store.originals import Originals
from airtally.store.register import Register
from airtally.table.writer import TableWriter
from stock import contents

FORK = multiprocessing.get_context("fork")


@pytest.fixture(params=["files", "redis"])
def settings(request):
    url = request.getfixturevalue("redis_server").url if request.param == "redis" else None
    return Settings.from_environment(redis_url=url)


@pytest.fixture
def files(spot):
    return [spot(f"{seed}.wav", seed) for seed in range(3)]


def table_of(settings):
    with open_table(settings) as table:
        return contents(table.snapshot())


@pytest.mark.parametrize(
    ("owner", "step"),
    [(Originals, "keep"), (Codes, "put"), (Register, "add_version"), (Originals, "discard"), (TableWriter, "_hold")],
)
def test_kill_9_during_add_leaves_each_reference_wholly_in_or_out(settings, files, tmp_path, owner, step):
    def add_and_die_in_the_second_file():
        batches._SHORTEST_S = batches._WORK_PER_COMMIT = 0
        function = getattr(owner, step)

        def then_die(*arguments):
            function(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)

        Catalogue(settings).add(files, report=lambda _: setattr(owner, step, then_die))

    undisturbed = replace(settings, home=tmp_path / "undisturbed", redis_url=None)
    Catalogue(undisturbed).add(files)
    whole = table_of(undisturbed)
    process = FORK.Process(target=add_and_die_in_the_second_file)
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL

    ids = [reference.id for reference in Catalogue(settings).references()]
    assert ids in (["0"], ["0", "1"])
    assert table_of(settings) == {id: whole[id] for id in ids}
    Catalogue(settings).add(files)
    assert table_of(settings) == whole
    assert len(list(settings.home.glob("originals/*/*"))) == 3


def test_simultaneous_adds_of_the_same_files_make_each_reference_once(settings, files):
    processes = [FORK.Process(target=Catalogue(settings).add, args=[order]) for order in (files, files[::-1])]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0]
    assert [(each.id, each.version) for each in Catalogue(settings).references()] == [("0", 1), ("1", 1), ("2", 1)]
    assert set(table_of(settings)) == {"0", "1", "2"}
