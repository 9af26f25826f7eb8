"""UDP and RTP, which Python receives, and RTSP and RTMP, which FFmpeg speaks.

While FFmpeg connects, its errors and its log quote the URL, so neither is passed on, even as a cause.
"""

import errno
import socket
import ssl
import time
from collections.abc import Generator
from urllib.parse import urlsplit

import av
import av.logging
from av.container import InputContainer

from airtally.errors import MediaError
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources import STALL_S
from airtally_workers.sources.demux import decode_bytes, decode_container
from airtally_workers.sources.rtp import Unwrapper
from airtally_workers.sources.signal import Signal, StalledError
from airtally_workers.sources.udp import UdpAddress, receiving

# Naming the format keeps a server from choosing one that refers to other addresses.
_FORMATS = {"rtsp": "rtsp", "rtsps": "rtsp", "rtmp": "live_flv", "rtmps": "live_flv"}
_PROTOCOLS = {"rtsp": "tcp,tls", "rtsps": "tcp,tls", "rtmp": "rtmp,tcp", "rtmps": "rtmps,tcp,tls"}
_TLS_PORTS = {"rtsps": 322, "rtmps": 443}
_OPTIONS = {
    "tls_verify": "1",
    "rtsp_transport": "tcp",
    "probesize": "65536",
    "analyzeduration": "500000",
    "fpsprobesize": "0",
}


class NetworkSource:
    """A `Source`."""

    def __init__(self, url: str, channel: ChannelConfig, stall_s: float = STALL_S) -> None:
        scheme, colon, rest = url.partition(":")
        self._scheme = scheme.lower()
        self._url = self._scheme + colon + rest
        self._channel = channel
        self._stall_s = stall_s

    def __call__(self, rate: int) -> Generator[Signal, None, None]:
        if self._scheme not in _FORMATS:
            yield from self._receive(rate)
            return
        with self._connect() as container:
            heard_at = time.monotonic()
            try:
                for block in decode_container(container, rate, self._channel, self._stall_s):
                    yield block
                    heard_at = time.monotonic()
            except MediaError:
                if time.monotonic() - heard_at < self._stall_s:
                    raise
                # Under TLS, a timeout looks like any other failure to read.
                raise StalledError(f"the server sent no sound for {self._stall_s:g} s") from None

    def _receive(self, rate: int) -> Generator[Signal, None, None]:
        try:
            address = UdpAddress.parse(self._url)
        except ValueError as error:
            raise MediaError(f"the address {error}") from None
        with receiving(address, Unwrapper(self._scheme == "rtp").feed, self._stall_s) as receive:

            def read(count: int) -> bytes:
                try:
                    return receive(count)
                except TimeoutError:
                    raise StalledError(f"no MPEG-TS came to the port for {self._stall_s:g} s") from None

            yield from decode_bytes(read, rate, self._channel, self._stall_s)

    def _connect(self) -> InputContainer:
        options = _OPTIONS | {"protocol_whitelist": _PROTOCOLS[self._scheme]}
        if authorities := ssl.get_default_verify_paths().cafile:
            options["ca_file"] = authorities
        deadline = time.monotonic() + self._stall_s
        try:
            form = _FORMATS[self._scheme]
            with av.logging.Capture():
                return av.open(
                    self._url, "r", form, container_options=options, metadata_errors="replace", timeout=self._stall_s
                )
        except av.FFmpegError as error:
            # An expired timeout comes out under many names.
            late = time.monotonic() >= deadline
            failure = StalledError(f"the server sent nothing for {self._stall_s:g} s") if late else self._explain(error)
        raise failure

    def _explain(self, error: av.FFmpegError) -> MediaError:
        if isinstance(error, ConnectionRefusedError):
            return MediaError("the connection was refused")
        if error.errno == errno.EIO and (reason := self._diagnose()):
            return MediaError(reason)
        return MediaError(f"the stream cannot be opened: {error.strerror}")

    def _diagnose(self) -> str | None:
        """FFmpeg calls both an unknown host and a bad certificate "Input/output error"."""
        parts = urlsplit(self._url)
        try:
            socket.getaddrinfo(parts.hostname, None)
            if self._scheme in _TLS_PORTS:
                address = parts.hostname, parts.port or _TLS_PORTS[self._scheme]
                with socket.create_connection(address, self._stall_s) as link:
                    ssl.create_default_context().wrap_socket(link, server_hostname=parts.hostname).close()
        except ssl.SSLCertVerificationError as error:
            return f"the server's certificate is not trusted: {error.verify_message}"
        except (socket.gaierror, UnicodeError):
            return "the host name cannot be resolved"
        except OSError as error:
            return f"TLS failed: {error.strerror or type(error).__name__}"
        return None
