"""Connections, transactions and the catalogue's lock."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from filelock import BaseFileLock, FileLock, Timeout

from airtally.settings import Settings
from airtally.store.location import BusyError, StoreError, database_path
from airtally.store.peek import REVISION, schema_revision


class Database:
    """Opening one creates or upgrades it. No connection outlives its transaction, so forking between them is safe."""

    def __init__(self, settings: Settings) -> None:
        self._path = database_path(settings)
        self._locks: dict[int, BaseFileLock] = {}
        url = sa.URL.create("sqlite", database=str(self._path))
        self._engine = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"timeout": 30})
        sa.event.listen(self._engine, "connect", _prepare)
        if schema_revision(self._path) != REVISION:
            from airtally.store.migrations import upgrade

            with self._errors():
                self._path.parent.mkdir(parents=True, exist_ok=True)
            with self.locked(), self.writing() as connection:
                upgrade(connection)

    @contextmanager
    def locked(self, timeout_s: float = -1) -> Iterator[None]:
        """Be the only one to change the catalogue or its table. The system releases the lock of a dead process."""
        # A forked child may not use its parent's lock object.
        lock = self._locks.setdefault(os.getpid(), FileLock(f"{self._path}.lock"))
        with self._errors():
            try:
                lock.acquire(timeout_s, poll_interval=0.01)
            except Timeout:
                raise BusyError(f"Another process is changing the catalogue in {self._path}.") from None
        try:
            yield
        finally:
            lock.release()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        with self._errors(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        with self._errors(), self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise StoreError(f"The database {self._path} cannot be used: {error.orig}.") from error
        except OSError as error:
            raise StoreError(f"{error.filename or self._path} cannot be used: {error.strerror}.") from error


def _prepare(connection: Any, _record: Any) -> None:
    # The driver's own transactions leave out DDL, so a killed migration would stay half done.
    connection.isolation_level = None
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")
