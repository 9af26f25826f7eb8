"""Takes out the titles that Icecast and Shoutcast put between a stream's bytes."""

import re

_TITLE = re.compile(rb"StreamTitle='(.*?)';(?=\w+=|\s*\0|\s*\Z)", re.DOTALL)
_MAX_TITLE_CHARACTERS = 500


class IcySplitter:
    """After every `interval` bytes of audio come a length, in units of 16 bytes, and that much text."""

    def __init__(self, interval: int) -> None:
        self._interval = self._audio_left = interval
        self._rest = b""
        self.title: str | None = None

    def feed(self, data: bytes) -> bytes:
        """Returns the audio."""
        data, at, audio = self._rest + data, 0, []
        while at + self._audio_left < len(data):
            mark = at + self._audio_left
            audio.append(data[at:mark])
            end = mark + 1 + 16 * data[mark]
            if end > len(data):
                self._rest, self._audio_left = data[mark:], 0
                return b"".join(audio)
            if match := _TITLE.search(data[mark + 1 : end]):
                self.title = match[1].decode("utf-8", "replace").strip()[:_MAX_TITLE_CHARACTERS]
            at, self._audio_left = end, self._interval
        self._rest, self._audio_left = b"", self._audio_left - (len(data) - at)
        return b"".join([*audio, data[at:]])
