"""A cheap stream server on loopback, in a process of its own so that it is not measured.

`/live/SECONDS` plays a file of constant bit rate round and round in real time, from that far in.
`/brief` sends the next two seconds of it at once, and hangs up.
"""

import asyncio
import itertools
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

RATE = 44100
_BYTES_A_SECOND = 16_000
_SEND_EVERY_S = 0.09
"""Icecast sends about 1,400 bytes at a time."""
_BURST_S = 2


def encode(path: Path, samples: NDArray[np.float32]) -> Path:
    """Mono samples at `RATE`, as a stereo stream with no file headers."""
    stereo = np.stack([samples, 0.9 * samples + 0.1 * np.roll(samples, 20)])
    frame = av.AudioFrame.from_ndarray(stereo, format="fltp", layout="stereo")
    frame.sample_rate = RATE
    with av.open(path, "w", options={"write_xing": "0", "id3v2_version": "0"}) as container:
        stream = container.add_stream("mp3", rate=RATE, layout="stereo")
        stream.bit_rate = 8 * _BYTES_A_SECOND
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@contextmanager
def transmitting(path: Path, bytes_a_second: int = _BYTES_A_SECOND) -> Iterator[str]:
    """Yields the server's URL."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, path, str(bytes_a_second)], stdout=subprocess.PIPE
    ) as process:
        try:
            assert process.stdout
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


async def _serve(data: bytes, bytes_a_second: int, kind: str) -> None:
    twice, briefs = data * 2, itertools.count(0, _BURST_S)

    def between(from_s: float, to_s: float) -> bytes:
        first, stop = int(from_s * bytes_a_second), int(to_s * bytes_a_second)
        return twice[first % len(data) : first % len(data) + stop - first]

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):  # Listeners may leave.
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            from_s = next(briefs) if path == b"/brief" else float(path.rpartition(b"/")[2])
            sent_s = from_s + _BURST_S
            zero_at = time.monotonic() - sent_s
            writer.write(f"HTTP/1.0 200 OK\r\nContent-Type: {kind}\r\n\r\n".encode() + between(from_s, sent_s))
            while path != b"/brief":
                await writer.drain()
                await asyncio.sleep(_SEND_EVERY_S)
                from_s, sent_s = sent_s, time.monotonic() - zero_at
                writer.write(between(from_s, sent_s))

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    file = Path(sys.argv[1])
    asyncio.run(_serve(file.read_bytes(), int(sys.argv[2]), "video/mp2t" if file.suffix == ".ts" else "audio/mpeg"))
