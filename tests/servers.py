"""Real servers on loopback, for tests."""

import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Self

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
