"""A connection to Redis whose failures are the table's, and name no secret."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from airtally.errors import TableUnavailableError
from airtally.table.shelf import TableRefusedError

_CONNECT_TIMEOUT_S = 2
_ANSWER_TIMEOUT_S = 10


class RedisLink:
    """Usable in a forked child, where the client makes new connections."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            # A raw / ? or # in a password would make its first half the host, and so put it in messages.
            if parts.scheme != "unix" and "@" in parts.path + parts.query + parts.fragment:
                raise ValueError
            self._client = redis.Redis.from_url(
                url,
                socket_connect_timeout=_CONNECT_TIMEOUT_S,
                socket_timeout=_ANSWER_TIMEOUT_S,
                # Once, for a connection that went stale. Callers poll, so they need a prompt answer more.
                retry=Retry(NoBackoff(), 1, (redis.ConnectionError,)),
            )
            # Unknown options in the query only fail here.
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            raise TableRefusedError(
                "The Redis URL is not valid. Write it as redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], "
                "rediss://... or unix://PATH, with any / ? # or @ in the password percent-encoded."
            ) from None
        self.place = f"Redis at {parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"

    @contextmanager
    def client(self) -> Iterator[redis.Redis]:
        try:
            yield self._client
        except redis.AuthenticationError:
            raise TableRefusedError(f"{self.place} wants another password. Give it in the Redis URL.") from None
        except redis.OutOfMemoryError as error:
            raise TableUnavailableError(f"{self.place} has no room for the table. Raise its maxmemory.") from error
        except redis.RedisError as error:
            raise TableUnavailableError(f"{self.place} cannot be used: {error}") from error

    def close(self) -> None:
        self._client.close()
