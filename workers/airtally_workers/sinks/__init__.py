"""Where events go."""

from collections.abc import Callable

from airtally_workers.events import Event

Sink = Callable[[Event], None]
"""Called in the matching loop, in order. One that talks to a network must queue the event and return."""
