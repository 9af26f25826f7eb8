"""Turns SIGTERM and Ctrl-C into a request to stop."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stopping_on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """The first signal calls `stop`. A second Ctrl-C ends the process at once."""

    def handle(number: int, _frame: object) -> None:
        # SIGTERM stays caught: wrappers such as `timeout` and `uv run` may pass one signal on twice.
        if number == signal.SIGINT:
            signal.signal(number, signal.SIG_DFL)
        stop()

    previous = [signal.signal(number, handle) for number in _SIGNALS]
    try:
        yield
    finally:
        for number, handler in zip(_SIGNALS, previous, strict=True):
            signal.signal(number, handler)


@contextmanager
def calling_on_hangup(call: Callable[[], None]) -> Iterator[None]:
    previous = signal.signal(signal.SIGHUP, lambda *_: call())
    try:
        yield
    finally:
        signal.signal(signal.SIGHUP, previous)
