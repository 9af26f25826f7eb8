"""The HTTP port of a running `watch`."""

from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import CollectorRegistry, start_http_server

from airtally.errors import AirtallyError


@contextmanager
def serve_metrics(registry: CollectorRegistry, host: str, port: int) -> Iterator[str]:
    """Yields the URL. Port 0 picks a free one."""
    try:
        server, _ = start_http_server(port, host, registry)
    except OSError as error:
        raise AirtallyError(
            f"Cannot serve metrics on {host} port {port}: {error.strerror}. Choose another --port or --host."
        ) from None
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()
