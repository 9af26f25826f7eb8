"""Fetches and decrypts the segments of an HLS stream."""

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from airtally.errors import MediaError
from airtally_workers.sources.client import Client
from airtally_workers.sources.playlists import Resource, Segment, resolve

MAX_SEGMENT_BYTES = 64 * 1024 * 1024
_MAX_KEY_BYTES = 4096
_KEY_BYTES = 16


class SegmentFetcher:
    """Keeps the latest key and header, since most segments share them."""

    def __init__(self, client: Client, patience_s: float) -> None:
        self._client, self._patience_s = client, patience_s
        self._key = "", b""
        self._header: tuple[object, bytes] = None, b""

    def fetch(self, segment: Segment, playlist_url: str) -> bytes:
        """The segment in the clear, after its header if it has one."""
        within_s = self._patience_s + 2 * segment.duration_s
        if segment.discontinuity:
            self.forget()
        if (header := segment.header) and self._header[0] != (header.uri, header.span):
            self._header = (header.uri, header.span), self._read(header, playlist_url, within_s)
        return (self._header[1] if header else b"") + self._read(segment.media, playlist_url, within_s)

    def forget(self) -> None:
        """A restarted encoder may put a new key or header at the old address."""
        self._key, self._header = ("", b""), (None, b"")

    def _read(self, resource: Resource, base: str, within_s: float) -> bytes:
        data, _ = self._client.fetch(resolve(base, resource.uri), MAX_SEGMENT_BYTES, within_s, resource.span)
        # A header that is listed before the key is in the clear.
        if resource.key is None or data[4:8] == b"ftyp":
            return data
        if self._key[0] != resource.key.uri:
            key, _ = self._client.fetch(resolve(base, resource.key.uri), _MAX_KEY_BYTES, within_s)
            if len(key) != _KEY_BYTES:
                raise MediaError(f"the key is not {_KEY_BYTES} bytes long")
            self._key = resource.key.uri, key
        decryptor = Cipher(algorithms.AES(self._key[1]), modes.CBC(resource.key.iv)).decryptor()
        unpadder = PKCS7(8 * _KEY_BYTES).unpadder()
        try:
            return unpadder.update(decryptor.update(data) + decryptor.finalize()) + unpadder.finalize()
        except ValueError:
            raise MediaError("the key does not decrypt it") from None
