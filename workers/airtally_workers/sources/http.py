"""HTTP(S) and Icecast streams.

Python fetches the bytes, not FFmpeg: it verifies certificates against the system's authorities, follows redirects
only to HTTP(S), and can say why a connection failed.
"""

import base64
import functools
import socket
import ssl
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse, IncompleteRead, responses
from urllib import request
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

import numpy as np
from numpy.typing import NDArray

from airtally.errors import MediaError
from airtally_workers.sources.bytestream import decode_bytes

TIMEOUT_S = 8.0
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class HttpSource:
    """A `Source`. A user name and password in the URL go to that address alone, not to where it redirects."""

    def __init__(self, url: str, timeout_s: float = TIMEOUT_S) -> None:
        self._parts = urlsplit(url)
        self._timeout_s = timeout_s
        self._finished_file: tuple[int, str] | None = None

    def __call__(self, rate: int) -> Generator[NDArray[np.float32], None, None]:
        with self._explained():
            response: HTTPResponse = self._opener().open(self._request(), timeout=self._timeout_s)

        def read(count: int) -> bytes:
            with self._explained():
                return response.read1(count)

        with response:
            stamp = response.headers["ETag"] or response.headers["Last-Modified"]
            file = (response.length, stamp) if response.length and stamp else None
            if file and file == self._finished_file:
                # Playing it again would count each of its airings again.
                raise MediaError("this is a file, not a live stream, and it was heard to its end")
            yield from decode_bytes(read, rate)
            if not response.length:
                self._finished_file = file

    def _request(self) -> request.Request:
        parts = self._parts
        target = parts.path + (f"?{parts.query}" if parts.query else "")
        target = quote(target, safe="%/?:@!$&'()*+,;=[]", errors="surrogateescape")
        query = request.Request(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{target}")
        query.add_header("User-Agent", "airtally")
        if parts.username is not None:
            login = base64.b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}"))
            query.add_unredirected_header("Authorization", f"Basic {login.decode()}")
        return query

    def _opener(self) -> request.OpenerDirector:
        # The stock opener would also follow a redirect to FTP.
        opener = request.OpenerDirector()
        for handler in (
            request.ProxyHandler({} if self._parts.hostname in _LOOPBACK else None),
            request.HTTPHandler(),
            request.HTTPSHandler(context=_tls_context(ssl.get_default_verify_paths())),
            request.HTTPRedirectHandler(),
            request.HTTPErrorProcessor(),
            request.HTTPDefaultErrorHandler(),
            request.UnknownHandler(),
        ):
            opener.add_handler(handler)
        return opener

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException, ValueError) as error:
            if isinstance(error, HTTPError):
                error.close()
            raise MediaError(self._reason(error)) from None

    def _reason(self, error: object) -> str:
        """Never the server's words, nor the library's where they could quote the URL."""
        match error:
            case HTTPError(code=code) if 300 <= code < 400:
                return "the server redirects in a circle, or to something other than HTTP(S)"
            case HTTPError(code=code):
                return f"the server answered {code} {responses.get(code, '')}".rstrip()
            case URLError(reason=OSError() as cause):
                return self._reason(cause)
            case URLError():
                return "the server redirects to something other than HTTP(S)"
            case ssl.SSLCertVerificationError():
                return f"the server's certificate is not trusted: {error.verify_message}"
            case ssl.SSLError():
                return f"TLS failed: {error.reason}"
            case TimeoutError():
                return f"the server sent nothing for {self._timeout_s:g} s"
            case socket.gaierror():
                return "the host name cannot be resolved"
            case ConnectionRefusedError():
                return "the connection was refused"
            case ConnectionError() | IncompleteRead():
                return "the server broke off the connection"
            case OSError():
                return f"the connection failed: {error.strerror or type(error).__name__}"
        return "the server's answer is not valid HTTP"


@functools.cache
def _tls_context(_authorities: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Shared, since loading the authorities takes about a megabyte and tens of milliseconds."""
    return ssl.create_default_context()
