"""Feeds that are not HTTP, on loopback: RTSP, RTMP, TLS in front of either, and sound cards."""

import shutil
import socket
import socketserver
import ssl
import struct
import subprocess
import tempfile
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import numpy as np

from servers import free_port
from streams import eventually

TS_DATAGRAM = 7 * 188


def tone(hz, seconds, rate):
    return (0.3 * np.sin(2 * np.pi * hz * np.arange(seconds * rate) / rate)).astype(np.float32)


def pitch(samples, rate):
    """The strongest frequency, to the nearest 10 Hz."""
    return round(np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples), -1)


def listen(source, rate, seconds):
    """Connects, takes at least that much sound, and disconnects."""
    heard = np.empty(0, np.float32)
    with closing(source(rate)) as signals:
        while len(heard) < seconds * rate:
            if isinstance(signal := next(signals), np.ndarray):
                heard = np.r_[heard, signal]
    return heard


def rtp(sequence, payload, *, kind=33, stamp=0, sender=1):
    return struct.pack("!BBHII", 0x80, kind, sequence % 2**16, stamp % 2**32, sender) + payload


def pcm(samples, order="<"):
    return (np.clip(samples, -1, 1) * 32767).astype(f"{order}i2").tobytes()


@contextmanager
def tcp_server(serve):
    """Calls `serve(socket)` on a thread for each connection, and yields the port."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError):  # The client has left.
                serve(self.request)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def rtsp_server(samples, rate, **options):
    """Plays the samples as L16."""
    starts = range(0, len(samples), 500)
    packets = [rtp(n, pcm(samples[start : start + 500], ">"), kind=96, stamp=start) for n, start in enumerate(starts)]
    return rtsp_server_of(f"m=audio 0 RTP/AVP 96\r\na=rtpmap:96 L16/{rate}/1", packets, **options)


def rtsp_server_of(media, packets, *, login=None):
    """Sends the RTP packets at once over the control connection, and then stays connected and silent."""
    description = f"v=0\r\ns=air\r\nt=0 0\r\n{media}\r\na=control:sound\r\n"

    def serve(link):
        with link.makefile("r", encoding="latin-1") as lines:
            while request := lines.readline():
                headers = dict(line.strip().split(": ", 1) for line in iter(lines.readline, "\n") if line)
                method, answer, extra, body = request.split()[0], "200 OK", "", ""
                if login and headers.get("Authorization") != login:
                    answer, extra = "401 Unauthorized", 'WWW-Authenticate: Basic realm="air"\r\n'
                elif method == "DESCRIBE":
                    extra, body = "Content-Type: application/sdp\r\n", description
                elif method == "SETUP":
                    extra = "Session: 1\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n"
                head = f"RTSP/1.0 {answer}\r\nCSeq: {headers['CSeq']}\r\n{extra}Content-Length: {len(body)}\r\n"
                link.sendall(f"{head}\r\n{body}".encode())
                if method == "PLAY":
                    for packet in packets:
                        link.sendall(struct.pack("!cBH", b"$", 0, len(packet)) + packet)

    return tcp_server(serve)


@contextmanager
def rtmp_server(path):
    """FFmpeg, which plays the file in real time to one listener of /live/secret-key. Yields the port."""
    port = free_port()
    url = f"rtmp://127.0.0.1:{port}/live/secret-key"
    command = ["ffmpeg", "-nostdin", "-v", "quiet", "-re", "-i", path, "-c", "copy", "-f", "flv", "-listen", "1", url]
    with subprocess.Popen(command) as server:
        try:
            # Connecting to find out would use up its one listener.
            eventually(lambda: f"0100007F:{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text())
            yield port
        finally:
            server.kill()


def certificate(folder, name):
    """A self-signed one, and its key."""
    paths = folder / f"{name}.pem", folder / f"{name}.key"
    subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:{name}", "-out", paths[0], "-keyout", paths[1]]
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    subprocess.run(["openssl", "req", "-x509", *key, *subject], check=True, capture_output=True)
    return paths


def tls_front(port, certificate_and_key):
    """Passes connections on to `port`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate_and_key)

    def serve(link):
        with context.wrap_socket(link, server_side=True) as front, socket.socket() as back:
            if not (first := front.recv(65536)):
                return
            back.connect(("127.0.0.1", port))
            back.sendall(first)
            while True:
                for source, sink in (front, back), (back, front):
                    source.settimeout(0.01)
                    sink.settimeout(None)
                    with suppress(TimeoutError):
                        if not (data := source.recv(65536)):
                            return
                        sink.sendall(data)

    return tcp_server(serve)


class SoundCards:
    """Stereo cards, each the null sink of a private PulseAudio. With `environment`, ALSA has no others."""

    def __init__(self, *names):
        self._folder = Path(tempfile.mkdtemp(prefix="airtally-cards-"))
        self._servers, self._players = {}, []
        config = self._folder / "asound.conf"
        # PortAudio 19.6 aborts if every device that ALSA knows can be opened, so there is one that cannot.
        card = 'pcm.{} {{ type pulse server "{}" device air.monitor }}\n'
        config.write_text("".join(card.format(name, self._address(name)) for name in (*names, "none")))
        self.environment = {"ALSA_CONFIG_PATH": str(config), "PULSE_SERVER": self._address("none")}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self._players, *self._servers.values()]:
            process.kill()
            process.wait()
        shutil.rmtree(self._folder)

    def plug(self, name):
        home = Path(tempfile.mkdtemp(dir=self._folder))
        modules = [
            "module-null-sink sink_name=air rate=44100 channels=2 norewinds=1",
            f"module-native-protocol-unix auth-anonymous=1 socket={self._folder / name}",
        ]
        self._servers[name] = subprocess.Popen(
            ["pulseaudio", "-n", "--exit-idle-time=-1", "--disable-shm", *(f"--load={each}" for each in modules)],
            env={"HOME": str(home), "XDG_RUNTIME_DIR": str(home), "PATH": "/usr/bin:/bin"},
            stderr=subprocess.DEVNULL,
        )
        eventually((self._folder / name).exists)

    def unplug(self, name):
        server = self._servers.pop(name)
        server.kill()
        server.wait()
        (self._folder / name).unlink()

    def play(self, name, samples, rate):
        """Takes (samples,) or (samples, 2)."""
        with tempfile.TemporaryFile(dir=self._folder) as sound:
            sound.write(pcm(samples))
            sound.seek(0)
            form = ["--raw", "--format=s16le", f"--rate={rate}", f"--channels={samples.ndim}"]
            command = ["pacat", "--server", self._address(name), "--device=air", *form]
            environment = {"HOME": str(self._folder), "PATH": "/usr/bin:/bin"}
            self._players.append(subprocess.Popen(command, stdin=sound, stderr=subprocess.DEVNULL, env=environment))

    def _address(self, name):
        return f"unix:{self._folder / name}"
