"""Fetches every byte that comes over HTTP(S), for one connection of one channel.

FFmpeg fetches nothing. So certificates are always verified, no address but an HTTP(S) one is ever opened, and the
channel's login and headers go to the configured origin alone. Errors never repeat the server's words or an address.
"""

import base64
import functools
import socket
import ssl
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection, HTTPException, HTTPSConnection, IncompleteRead, responses
from http.cookiejar import CookieJar
from typing import NamedTuple
from urllib import request
from urllib.parse import SplitResult, quote, unquote_to_bytes, urljoin, urlsplit

from airtally.errors import MediaError
from airtally_workers.sources.response import Response, TooSlowError
from airtally_workers.sources.signal import StalledError

_PORTS = {"http": 80, "https": 443}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 8
_MAX_CONNECTIONS = 4
_MAX_COOKIES = 50
_READ_BYTES = 256 * 1024


class RefusedError(MediaError):
    """Airtally will not read this, so asking again is of no use."""


class Span(NamedTuple):
    start: int
    length: int


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class Client:
    def __init__(self, url: str, headers: Mapping[str, str], timeout_s: float) -> None:
        parts = urlsplit(url)
        home = _origin(parts)
        self._homes = {home, _Origin("https", home.host, 443)} if home.port == _PORTS["http"] else {home}
        self._own_headers = _login("Authorization", parts) | {name.title(): value for name, value in headers.items()}
        self._timeout_s = timeout_s
        self._cookies = CookieJar()
        self._connections: dict[_Origin, HTTPConnection] = {}
        self._response: Response | None = None

    def close(self) -> None:
        if self._response:
            self._response.close()
        while self._connections:
            self._connections.popitem()[1].close()

    def open(self, url: str, headers: Mapping[str, str]) -> tuple[Response, str]:
        """The answer, valid until the next request, and the address that gave it."""
        with self.explained():
            for _ in range(_MAX_REDIRECTS):
                response = self._ask(url, headers)
                if response.status in (200, 206):
                    return response, url
                if response.status not in _REDIRECTS or not (location := response.headers["Location"]):
                    code = response.status
                    raise MediaError(f"the server answered {code} {responses.get(code, '')}".rstrip())
                url = urljoin(url, quote(location, safe="%/?:@!$&'()*+,;=[]#", encoding="latin-1"))
        raise MediaError("the server redirects in a circle")

    def fetch(self, url: str, max_bytes: int, within_s: float, span: Span | None = None) -> tuple[bytes, str]:
        """A whole body, or the span of it, and the address that gave it."""
        if span and span.length > max_bytes:
            raise _too_large(max_bytes)
        response, url = self.open(url, {"Range": f"bytes={span.start}-{sum(span) - 1}"} if span else {})
        body = self.read_rest(response, b"", max_bytes, within_s)
        return body[span.start : sum(span)] if span and response.status == 200 else body, url

    def read_rest(self, response: Response, head: bytes, max_bytes: int, within_s: float) -> bytes:
        response.allow(within_s)
        body = bytearray(head)
        with self.explained():
            while len(body) + (response.length or 0) <= max_bytes and (more := response.read(_READ_BYTES)):
                body += more
            if len(body) + (response.length or 0) > max_bytes:
                raise _too_large(max_bytes)
            if response.length:
                raise IncompleteRead(b"")
            if response.headers["Content-Encoding"] != "gzip":
                return bytes(body)
            if len(plain := zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(body, max_bytes + 1)) > max_bytes:
                raise _too_large(max_bytes)
            return plain

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException, ValueError, zlib.error) as error:
            self.close()
            raise self._explain(error) from None

    def _ask(self, url: str, extra: Mapping[str, str]) -> Response:
        parts = urlsplit(url)
        origin = _origin(parts)
        target = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        target = quote(target, safe="%/?:@!$&'()*+,;=[]", errors="surrogateescape")
        query = request.Request(f"{origin.scheme}://{parts.netloc.rpartition('@')[2]}{target}")
        self._cookies.add_cookie_header(query)
        headers = {"User-Agent": "airtally", "Accept": "*/*", **extra, **dict(query.header_items())}
        headers |= _login("Authorization", parts) | (self._own_headers if origin in self._homes else {})
        proxy = _proxy(origin)
        if proxy and origin.scheme == "http":
            target, headers = query.full_url, headers | _login("Proxy-Authorization", proxy)
        if self._response and not self._response.isclosed():
            self.close()  # An answer that was not read to its end leaves its connection unusable.
        connection = self._connect(origin, proxy)
        reused = connection.sock is not None
        try:
            response = self._exchange(connection, target, headers)
        except (ConnectionError, ssl.SSLEOFError):
            if not reused:
                raise
            connection.close()  # The server had hung up while the connection lay idle.
            response = self._exchange(connection, target, headers)
        if len(self._cookies) > _MAX_COOKIES:
            self._cookies.clear()
        self._cookies.extract_cookies(response, query)
        return response

    def _exchange(self, connection: HTTPConnection, target: str, headers: Mapping[str, str]) -> Response:
        connection.request("GET", target, headers={name: value.encode() for name, value in headers.items()})
        response = connection.getresponse()
        assert isinstance(response, Response)
        self._response = response
        return response

    def _connect(self, origin: _Origin, proxy: SplitResult | None) -> HTTPConnection:
        if origin not in self._connections:
            if len(self._connections) >= _MAX_CONNECTIONS:
                self.close()
            _, host, port = _origin(proxy) if proxy else origin
            if origin.scheme == "http":
                connection = HTTPConnection(host, port, self._timeout_s)
            else:
                context = _tls_context(ssl.get_default_verify_paths())
                connection = HTTPSConnection(host, port, timeout=self._timeout_s, context=context)
                if proxy:
                    connection.set_tunnel(origin.host, origin.port, _login("Proxy-Authorization", proxy))
            connection.response_class = Response
            self._connections[origin] = connection
        return self._connections[origin]

    def _explain(self, error: Exception) -> MediaError:
        match error:
            case ssl.SSLCertVerificationError():
                return RefusedError(f"the server's certificate is not trusted: {error.verify_message}")
            case ssl.SSLError():
                return MediaError(f"TLS failed: {error.reason}")
            case TimeoutError():
                return StalledError(f"the server sent nothing for {self._timeout_s:g} s")
            case TooSlowError():
                return StalledError("the server sends too slowly")
            case socket.gaierror():
                return MediaError("the host name cannot be resolved")
            case ConnectionRefusedError():
                return MediaError("the connection was refused")
            case ConnectionError() | IncompleteRead():
                return MediaError("the server broke off the connection")
            case OSError():
                return MediaError(f"the connection failed: {error.strerror or type(error).__name__}")
        return MediaError("the server's answer is not valid HTTP")


def _origin(parts: SplitResult) -> _Origin:
    if parts.scheme not in _PORTS or not parts.hostname:
        raise RefusedError("the server points to something other than HTTP(S)")
    return _Origin(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])


def _login(header: str, parts: SplitResult) -> dict[str, str]:
    if parts.username is None:
        return {}
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    return {header: f"Basic {base64.b64encode(login).decode()}"}


def _proxy(origin: _Origin) -> SplitResult | None:
    address = None if origin.host in _LOOPBACK else request.getproxies().get(origin.scheme)
    if not address or request.proxy_bypass(f"{origin.host}:{origin.port}"):
        return None
    return urlsplit(address if "://" in address else f"http://{address}")


def _too_large(max_bytes: int) -> RefusedError:
    return RefusedError(f"the server's answer is larger than the limit of {max_bytes:,} bytes")


@functools.cache
def _tls_context(_authorities: ssl.DefaultVerifyPaths) -> ssl.SSLContext:
    """Shared, since loading the authorities takes about a megabyte and tens of milliseconds."""
    return ssl.create_default_context()
