"""Errors whose messages are written for users."""


class AirtallyError(Exception):
    """Names a cause and, where there is one, the remedy. The command prints it without a traceback."""


class MediaError(AirtallyError):
    """A file or stream cannot be read, or holds nothing usable."""


class ModelError(AirtallyError):
    """A model cannot be read, or is not the one that made the codes."""


class TableUnavailableError(AirtallyError):
    """The table is missing, incomplete or out of reach. This never means that nothing aired."""
