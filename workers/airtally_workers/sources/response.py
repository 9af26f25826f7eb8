"""An HTTP response that may be Shoutcast's, that keeps a deadline, and that can be read in few wake-ups."""

import io
import math
import socket
import ssl
import time
from http.client import HTTPResponse

from airtally_workers.sources import BLOCK_S

_BUFFER_BYTES = 32 * 1024
_BRISK_BYTES = 12 * 1024  # Bytes that come this fast are a burst, a file or television, and are not waited for.
_FRAMING_BYTES = 16  # Between two chunks of a chunked body.


class _Wire(io.RawIOBase):
    def __init__(self, link: socket.socket, file: io.BufferedIOBase) -> None:
        self._link, self._file = link, file  # The file keeps the socket open once the connection has let go of it.
        self._timeout_s = link.gettimeout()
        self._due_at = 0.0
        self._received = 0
        self.deadline = math.inf
        self.pause_s = 0.0

    def readable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._received

    def close(self) -> None:
        self._file.close()
        super().close()

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if (now := time.monotonic()) > self.deadline:
            raise TooSlowError
        if now < self._due_at:
            time.sleep(self._due_at - now)
        count = self._link.recv_into(buffer)
        if count and self.pause_s and isinstance(self._link, ssl.SSLSocket):
            count += self._more_records(buffer[count:])
        self._received += count
        self._due_at = time.monotonic() + self.pause_s if count < min(_BRISK_BYTES, len(buffer)) else 0.0
        return count

    def _more_records(self, buffer: memoryview) -> int:
        """TLS hands over one record at a time, however many have arrived."""
        count = 0
        self._link.setblocking(False)
        try:
            while count < len(buffer) and (more := self._link.recv_into(buffer[count:])):
                count += more
        except (ssl.SSLWantReadError, ssl.SSLWantWriteError, ConnectionError):
            return count  # The next read meets a broken connection again, after these bytes have been heard.
        finally:
            self._link.settimeout(self._timeout_s)
        return count


class TooSlowError(OSError):
    """Bytes keep coming, but the answer is overdue."""


class Response(HTTPResponse):
    def __init__(self, sock: socket.socket, debuglevel: int = 0, method: str | None = None) -> None:
        super().__init__(sock, debuglevel, method)
        self._wire = _Wire(sock, self.fp)
        self.fp = io.BufferedReader(self._wire, _BUFFER_BYTES)
        self.allow(2 * (sock.gettimeout() or math.inf))

    def allow(self, seconds: float) -> None:
        """Reading fails once this much longer has passed."""
        self._wire.deadline = time.monotonic() + seconds

    def read_live(self, count: int) -> bytes:
        """What has come since the last call. Servers send a packet every few milliseconds, and waking for each
        would cost more than decoding it."""
        self._wire.deadline, self._wire.pause_s = math.inf, BLOCK_S
        data = self.read1(min(count, _BUFFER_BYTES))
        while self.chunked and self.fp and len(data) < count and self._wire.tell() - self.fp.tell() > _FRAMING_BYTES:
            data += self.read1(count - len(data))
        return data

    def _read_status(self) -> tuple[str, int, str]:
        """Shoutcast 1 answers `ICY 200 OK`, and is otherwise HTTP/1.0."""
        if not self.fp.peek(1).startswith(b"I"):
            return super()._read_status()  # type: ignore[misc, no-any-return]
        protocol, status, *_ = self.fp.readline(256).split()
        return "HTTP/1.0" if protocol == b"ICY" else "", int(status), ""
