"""Cuts chained Ogg into its links, since each may have its own codec, rate and clock (RFC 3533)."""

_MAGIC = b"OggS\0"
_HEADER_BYTES = 27
_BEGINS_STREAM = 2


class OggSplitter:
    """Bytes in; the same bytes out, with None before each link but the first.

    Pages are found by their pattern, not by their lengths, because a link may be cut off in the middle of one.
    """

    def __init__(self) -> None:
        self._rest = b""
        self._in_body = False  # A link opens with a first page for each of its streams.

    def feed(self, data: bytes) -> list[bytes | None]:
        data, start, at = self._rest + data, 0, -1
        end = max(0, len(data) - _HEADER_BYTES)
        out: list[bytes | None] = []
        while 0 <= (at := data.find(_MAGIC, at + 1)) < end:
            first_page = data[at + 5] & _BEGINS_STREAM and data[at + 18 : at + 22] == bytes(4)
            if first_page and self._in_body:
                out += [data[start:at], None]
                start = at
            self._in_body = not first_page
        # Only what may be the start of a header is held back, so that a page is passed on as soon as it is whole.
        held = next((at for at in range(end, len(data)) if _MAGIC.startswith(data[at : at + len(_MAGIC)])), len(data))
        self._rest = data[held:]
        return [part for part in [*out, data[start:held]] if part != b""]

    def finish(self) -> list[bytes | None]:
        return [self._rest] if self._rest else []
