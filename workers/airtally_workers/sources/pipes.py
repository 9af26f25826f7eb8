"""Reading from a descriptor that may fall silent."""

import os
import selectors


def read_within(descriptor: int, count: int, timeout_s: float) -> bytes | None:
    """Up to `count` bytes as soon as there are any, none at the end, and None if the time passes first."""
    # select() fails on descriptors from 1024 up, and epoll on plain files.
    with selectors.PollSelector() as selector:
        selector.register(descriptor, selectors.EVENT_READ)
        return os.read(descriptor, count) if selector.select(timeout_s) else None
