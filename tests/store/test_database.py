import multiprocessing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from airtally.settings import Settings
from airtally.store import schema
from airtally.store.database import Database
from airtally.store.location import BusyError, StoreError, locate
from airtally.store.peek import REVISION, list_references, schema_revision
from airtally.store.register import Register


@pytest.fixture
def settings(tmp_path, database_url):
    return Settings(tmp_path / "a 100% odd? #höme", database_url=database_url)


def test_the_migrations_make_the_schema(settings):
    with Database(settings).reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    assert schema_revision(locate(settings)) == REVISION


def test_listing_makes_no_database(settings):
    assert list_references(settings) == []
    assert not settings.home.exists()


def test_processes_that_start_together_make_one_catalogue(settings):
    processes = [multiprocessing.get_context("fork").Process(target=Database, args=[settings]) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    with Database(settings).reading() as connection:
        assert len(connection.execute(sa.select(schema.catalogue)).all()) == 1


def test_a_transaction_that_fails_leaves_nothing(settings):
    database = Database(settings)
    with pytest.raises(StoreError, match=r"(?i)foreign key"), database.writing() as connection:
        register = Register(connection)
        register.add_version("a", register.add_recording(30), "hash", "ad", {})
        register.add_version("b", 999, "hash", "ad", {})
    assert list_references(settings) == []


def test_the_lock_admits_one_writer(settings):
    with Database(settings).locked(), pytest.raises(BusyError), Database(settings).locked(0):
        pytest.fail("both hold the lock")


def test_a_newer_schema_is_refused(settings):
    with Database(settings).writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Airtally"):
        list_references(settings)


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    settings = Settings(tmp_path / "home")
    settings.home.mkdir()
    locate(settings).write_text("my notes " * 100)
    with pytest.raises(StoreError, match=r"airtally\.db.*not a database"):
        Database(settings)
    assert locate(settings).read_text() == "my notes " * 100


def test_the_lock_is_free_again_at_once_and_its_holder_may_take_it_twice(settings):
    database, taken = Database(settings), 0
    for _ in range(5):
        with database.locked(0), database.locked(0):
            taken += 1
    assert taken == 5


def test_a_reader_sees_one_moment(settings):
    database, count = Database(settings), sa.select(sa.func.count()).select_from(schema.generations)
    with database.reading() as reader:
        before = reader.scalar(count)
        with database.writing() as writer:
            Register(writer).advance()
        assert reader.scalar(count) == before


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("mysql://me:hunter2@127.0.0.1:{port}/db", "SQLite"),
        ("postgresql://airtally:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://airtally@127.0.0.1:{port}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://airtally:hunter2/x@127.0.0.1:{port}/postgres", "not valid"),
        ("postgresql://airtally:hunter2%zz@127.0.0.1:{port}/postgres", "not valid"),
    ],
)
def test_an_unusable_url_is_refused_without_showing_it(tmp_path, postgres_server, url, said):
    with pytest.raises(StoreError, match=said) as caught:
        Database(Settings(tmp_path, database_url=url.format(port=postgres_server.port)))
    assert "hunter2" not in str(caught.value)
