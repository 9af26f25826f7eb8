"""Real servers on loopback, for tests."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import psycopg
import pytest
import redis

_START_TIMEOUT_S = 30


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return int(listener.getsockname()[1])


class RedisServer:
    """A redis-server that saves nothing. After `stop`, `start` brings it back empty at the same URL."""

    def __init__(self, *options: str, password: str | None = None) -> None:
        self.port = free_port()
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}/0"
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self._process: subprocess.Popen[bytes] | None = None

    def client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url)

    def start(self) -> Self:
        program = shutil.which("redis-server")
        if program is None:
            pytest.fail("These tests need redis-server on the PATH. On Debian: apt-get install redis-server")
        self._folder = Path(tempfile.mkdtemp(prefix="airtally-redis-"))
        log = self._folder / "log"
        log.touch()
        place = ["--bind", "127.0.0.1", "--port", str(self.port), "--dir", str(self._folder), "--logfile", str(log)]
        self._process = subprocess.Popen([program, *place, "--save", "", *self._options])
        deadline = time.monotonic() + _START_TIMEOUT_S
        # The log, unlike an answer on the port, can only come from this server.
        while b"Ready to accept connections" not in (said := log.read_bytes()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"redis-server did not start:\n{said.decode()}")
            time.sleep(0.01)
        return self

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
            self._process = None
            shutil.rmtree(self._folder)

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


@pytest.fixture
def redis_server() -> Iterator[RedisServer]:
    with RedisServer() as server:
        yield server


class PostgresServer:
    """A PostgreSQL of its own. After `stop`, `start` brings it back with its data at the same port."""

    password = "made-up-for-tests"

    def __init__(self) -> None:
        self.port = free_port()
        found = [*map(Path, filter(None, [shutil.which("initdb")])), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not found:
            pytest.fail("These tests need PostgreSQL's server programs. On Debian: apt-get install postgresql")
        self._programs = found[0].resolve().parent
        # PostgreSQL does not run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        self._process: subprocess.Popen[bytes] | None = None

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://airtally:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def start(self) -> Self:
        log = self._folder / "log"
        options = ["-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F", "-c", "lc_messages=C"]
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [self._programs / "postgres", *options], cwd=self._folder, user=self._user, stdout=output, stderr=output
            )
        deadline = time.monotonic() + _START_TIMEOUT_S
        while b"ready to accept connections" not in (said := log.read_bytes()):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                pytest.fail(f"postgres did not start:\n{said.decode()}")
            time.sleep(0.01)
        return self

    def stop(self) -> None:
        if self._process is not None:
            self._process.send_signal(signal.SIGINT)
            self._process.wait()
            self._process = None

    def __enter__(self) -> Self:
        self._folder = Path(tempfile.mkdtemp(prefix="airtally-postgres-"))
        (self._folder / "password").write_text(self.password)
        if self._user:
            for path in self._folder, self._folder / "password":
                shutil.chown(path, self._user)
        options = ["-D", "data", "-U", "airtally", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale"]
        command = [self._programs / "initdb", *options, "--no-sync"]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        shutil.rmtree(self._folder)


@pytest.fixture(scope="session")
def postgres_server() -> Iterator[PostgresServer]:
    with PostgresServer() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch, _own_home: None) -> str | None:
    """Runs the test on both databases, each of which is also put in the environment."""
    if request.param == "sqlite":
        return None
    url = request.getfixturevalue("postgres_server").new_database()
    monkeypatch.setenv("AIRTALLY_DATABASE_URL", url)
    return url
