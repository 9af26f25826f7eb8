"""Receives UDP, unicast or multicast."""

import errno
import socket
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Self
from urllib.parse import parse_qsl, urlsplit

from airtally.errors import MediaError

_BUFFER_BYTES = 8 * 1024 * 1024
_LARGEST_DATAGRAM = 65535
_LINUX = sys.platform == "linux"
# Python 3.11 has no names for these.
_IP_ADD_SOURCE_MEMBERSHIP = 39 if _LINUX else 70
_IP_MULTICAST_ALL = 49


@dataclass(frozen=True)
class UdpAddress:
    """`interface` and `senders` are FFmpeg's `localaddr` and `sources`."""

    host: IPv4Address | IPv6Address
    port: int
    interface: IPv4Address
    senders: tuple[IPv4Address, ...]

    @classmethod
    def parse(cls, url: str) -> Self:
        """Raises ValueError, with a reason that reads on from the address and quotes nothing."""
        try:
            parts = urlsplit(url)
            host, port = ip_address("127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""), parts.port
        except ValueError:
            port = None
        if not port:
            raise ValueError("needs a multicast group or an IP address of this machine (0.0.0.0: any), and a port")
        options = dict(parse_qsl(parts.query, keep_blank_values=True))
        if not options.keys() <= {"localaddr", "sources"}:
            raise ValueError("has an unknown option; the only options of UDP are localaddr and sources")
        if host.is_multicast and host.version == 6:
            raise ValueError("is IPv6 multicast, which is not read directly: pipe the stream in through standard input")
        if options and not host.is_multicast:
            raise ValueError("has localaddr or sources, which apply only to a multicast group")
        try:
            senders = tuple(map(IPv4Address, options["sources"].split(","))) if "sources" in options else ()
            return cls(host, port, IPv4Address(options.get("localaddr", "0.0.0.0")), senders)
        except ValueError:
            raise ValueError("must give localaddr and sources as IPv4 addresses") from None


@contextmanager
def receiving(
    address: UdpAddress, unwrap: Callable[[bytes], bytes], timeout_s: float
) -> Iterator[Callable[[int], bytes]]:
    """Yields `read(count)`, which gives what has come, about `count` bytes at most, or raises `TimeoutError`."""
    with _listen(address) as listener:

        def read(count: int) -> bytes:
            data, deadline = bytearray(), time.monotonic() + timeout_s
            while not data:
                if (left_s := deadline - time.monotonic()) <= 0:
                    raise TimeoutError
                listener.settimeout(left_s)
                data += unwrap(listener.recv(_LARGEST_DATAGRAM))
            listener.setblocking(False)
            with suppress(BlockingIOError):
                while len(data) < count and (more := unwrap(listener.recv(_LARGEST_DATAGRAM))):
                    data += more
            return bytes(data)

        yield read


def _listen(address: UdpAddress) -> socket.socket:
    listener = None
    try:
        listener = socket.socket(socket.AF_INET if address.host.version == 4 else socket.AF_INET6, socket.SOCK_DGRAM)
        with suppress(OSError):  # Linux grants what it may; other systems refuse and keep their default.
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        if address.host.is_multicast:
            _join(listener, address)
        # Bound to the group, it hears no other group on the same port.
        listener.bind((str(address.host), address.port))
    except OSError as error:
        if listener:
            listener.close()
        raise MediaError(_reason(error)) from None
    return listener


def _join(listener: socket.socket, address: UdpAddress) -> None:
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    group, interface = address.host.packed, address.interface.packed
    if _LINUX:  # Or it would also hear the group on any interface where another socket has joined it.
        listener.setsockopt(socket.IPPROTO_IP, _IP_MULTICAST_ALL, 0)
    for sender in address.senders:
        request = group + (interface + sender.packed if _LINUX else sender.packed + interface)
        listener.setsockopt(socket.IPPROTO_IP, _IP_ADD_SOURCE_MEMBERSHIP, request)
    if not address.senders:
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group + interface)


def _reason(error: OSError) -> str:
    match error.errno:
        case errno.EADDRINUSE:
            return "another channel or program listens on that UDP port; only multicast can be shared"
        case errno.EADDRNOTAVAIL:
            return "that is not an address of this machine; give the one that the feed is sent to"
        case errno.ENODEV:
            return "no interface can join the group; give the address of one as ?localaddr="
    return f"the UDP port cannot be opened: {error.strerror}"
