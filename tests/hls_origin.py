"""A live HLS origin on loopback, with faults that can be switched while it runs."""

import subprocess
import tempfile
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import m3u8
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from streams import http_server, reply

KEY = bytes(range(16))


def cut(sound: Path, kind="ts", segment_s=1.0):
    """The header, if any, and each segment's (seconds, bytes), of an AAC file. `kind` is ts, fmp4 or packed."""
    folder = Path(tempfile.mkdtemp(dir=sound.parent))
    muxer = (
        f"hls -hls_time {segment_s} -hls_list_size 0 -hls_segment_type {'fmp4' if kind == 'fmp4' else 'mpegts'} a.m3u8"
    )
    if kind == "packed":
        muxer = f"segment -segment_time {segment_s} -segment_format_options write_id3v2=1 -segment_list a.m3u8 %d.aac"
    copy = ["-c", "copy", *(["-bsf:a", "aac_adtstoasc"] if kind == "fmp4" else [])]
    subprocess.run(["ffmpeg", "-v", "error", "-i", sound, *copy, "-f", *muxer.split()], cwd=folder, check=True)
    listed = m3u8.loads((folder / "a.m3u8").read_text()).segments
    header = (folder / "init.mp4").read_bytes() if kind == "fmp4" else None
    return header, [(segment.duration, (folder / segment.uri).read_bytes()) for segment in listed]


class HlsOrigin:
    """Lists `published` segments, or, while that is None, those that real time has reached after the first three.

    Faults: `frozen` and `down` are flags; `missing`, `gaps`, `corrupt` and `discontinuities` are sets of segments'
    indices; `first_number` shifts the media sequence. `pages` are served as they are, by path.
    """

    def __init__(self, pieces, *, published=None, window=6, dated=False, encrypted=False, ranged=False, tls=None):
        self.header, self.segments = pieces
        self.published, self.window, self.dated = published, window, dated
        self.encrypted, self.ranged, self._tls = encrypted, ranged, tls
        self.frozen = self.down = self.finished = False
        self.missing, self.gaps, self.corrupt, self.discontinuities = set(), set(), set(), set()
        self.first_number, self.pages, self.requests = 0, {}, []
        self._playlist = b""

    def __enter__(self):
        self._stack = ExitStack()
        self.began_at = time.time() - self.start_s(3)
        self.root = self._stack.enter_context(http_server(self._answer, self._tls))
        self.url = f"{self.root}/live.m3u8"
        return self

    def __exit__(self, *_):
        self._stack.close()

    def start_s(self, index):
        return sum(seconds for seconds, _ in self.segments[:index])

    def playlist(self):
        count = self.published
        if count is None:
            count = sum(self.began_at + self.start_s(n + 1) <= time.time() for n in range(len(self.segments)))
        first = max(0, count - self.window)
        lines = ["#EXTM3U", f"#EXT-X-TARGETDURATION:{max(1, round(self.segments[0][0]))}"]
        lines += [f"#EXT-X-MEDIA-SEQUENCE:{self.first_number + first}"]
        lines += ['#EXT-X-MAP:URI="header"'] * bool(self.header)
        lines += ['#EXT-X-KEY:METHOD=AES-128,URI="key"'] * self.encrypted
        for n in range(first, count):
            lines += ["#EXT-X-DISCONTINUITY"] * (n in self.discontinuities) + ["#EXT-X-GAP"] * (n in self.gaps)
            date = datetime.fromtimestamp(self.began_at + self.start_s(n), UTC).isoformat()
            lines += [f"#EXT-X-PROGRAM-DATE-TIME:{date}"] * self.dated + [f"#EXTINF:{self.segments[n][0]},"]
            if self.ranged:
                lines += [f"#EXT-X-BYTERANGE:{len(self._bytes(n))}@{sum(len(self._bytes(m)) for m in range(n))}"]
            lines += [f"{self.root}/{'all' if self.ranged else n}"]
        return "\n".join(lines + ["#EXT-X-ENDLIST"] * self.finished).encode()

    def _bytes(self, index):
        data = self.segments[index][1]
        data = bytes(len(data)) if index in self.corrupt else data
        if not self.encrypted:
            return data
        padder = PKCS7(128).padder()
        cipher = Cipher(algorithms.AES(KEY), modes.CBC((self.first_number + index).to_bytes(16)))
        return cipher.encryptor().update(padder.update(data) + padder.finalize())

    def _answer(self, handler):
        self.requests.append(handler)
        name, status = handler.path.partition("?")[0][1:], 200
        body = {"key": KEY, "header": self.header, **self.pages}.get(name)
        if name == "live.m3u8":
            body = self._playlist = self._playlist if self.frozen else self.playlist()
        elif name == "all":
            start, end = map(int, handler.headers["Range"].removeprefix("bytes=").split("-"))
            body, status = b"".join(map(self._bytes, range(len(self.segments))))[start : end + 1], 206
        elif name.isdigit() and int(name) not in self.missing | self.gaps:
            body = self._bytes(int(name))
        if self.down or body is None:
            body, status = b"", 503 if self.down else 404
        handler.protocol_version, handler.close_connection = "HTTP/1.1", False
        reply(handler, body, status, {"Content-Length": len(body)})
