"""The HTTP port of a running `watch`: /metrics and /healthz."""

import json
import logging
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from socketserver import ThreadingTCPServer

from prometheus_client import CollectorRegistry, MetricsHandler

from airtally.errors import AirtallyError

logger = logging.getLogger(__name__)

_CLIENT_S = 10
_POLL_S = 0.2


@contextmanager
def serve(metrics: CollectorRegistry, problems: Callable[[], Sequence[str]], host: str, port: int) -> Iterator[str]:
    """Yields the URL. Port 0 picks a free one. `problems` says what keeps Airtally from being healthy."""

    class Handler(MetricsHandler):
        registry = metrics
        timeout = _CLIENT_S

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                super().do_GET()
            elif path == "/healthz":
                found = problems()
                self.send_response(HTTPStatus.SERVICE_UNAVAILABLE if found else HTTPStatus.OK)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps({"healthy": not found, "problems": found}).encode() + b"\n")
            else:
                self.send_error(HTTPStatus.NOT_FOUND, explain="There are /metrics and /healthz")

    class Server(ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True

        def handle_error(self, request: object, client_address: object) -> None:
            if not isinstance(sys.exception(), ConnectionError):  # A client may leave whenever it likes.
                logger.exception("A request to the metrics port failed.")

    if not host.strip():  # The socket would take that for every address.
        raise AirtallyError("--host is empty. Give an address, such as 127.0.0.1, or 0.0.0.0 for all.")
    try:
        server = Server((host, port), Handler)
    except (OSError, TypeError) as error:
        reason = getattr(error, "strerror", error)
        raise AirtallyError(
            f"Cannot serve metrics on {host} port {port}: {reason}. Choose another --port or --host."
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=(_POLL_S,), name="airtally-port", daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            server.shutdown()
