"""UDP, RTP, RTSP, RTMP and standard input, against real senders and servers."""

import base64
import gc
import os
import random
import socket
import subprocess
import threading
import traceback
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sounds
from airtally.errors import MediaError
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources.factory import check_url, open_source
from airtally_workers.sources.network import NetworkSource
from airtally_workers.sources.rtp import Unwrapper, parse
from airtally_workers.sources.signal import EndedError, StalledError
from airtally_workers.sources.stdin import StdinSource
from airtally_workers.sources.udp import UdpAddress
from feeds import (
    TS_DATAGRAM,
    certificate,
    listen,
    pitch,
    rtmp_server,
    rtp,
    rtsp_server,
    rtsp_server_of,
    tcp_server,
    tls_front,
    tone,
)
from servers import free_port
from streams import Watch, eventually

RATE = 16000
GROUP = "239.255.42.1"
seeded = settings(derandomize=True, max_examples=200, deadline=None, database=None)


def channel(**choices):
    return ChannelConfig("feed", "", **choices)


def failure(url, kind=MediaError, stall_s=5):
    with pytest.raises(kind) as caught:
        listen(NetworkSource(url, channel(), stall_s), RATE, 60)
    assert "secret" not in "".join(traceback.format_exception(caught.value, limit=0))
    return str(caught.value)


@pytest.fixture(scope="module")
def multiplex(tmp_path_factory):
    """Programme 1 plays 300 Hz. Programme 2 plays 500 Hz in English and 700 Hz in German."""
    path = tmp_path_factory.mktemp("feeds") / "multiplex.ts"
    inputs = " ".join(f"-f lavfi -i sine={hz}:d=20" for hz in (300, 500, 700))
    tracks = "-map 0 -map 1 -map 2 -b:a 64k -metadata:s:1 language=eng -metadata:s:2 language=deu"
    programmes = "-program program_num=1:st=0 -program program_num=2:st=1:st=2"
    subprocess.run(["ffmpeg", "-v", "error", *f"{inputs} {tracks} {programmes}".split(), path], check=True)
    data = path.read_bytes()
    return [data[start : start + TS_DATAGRAM] for start in range(0, len(data), TS_DATAGRAM)]


@contextmanager
def sending(datagrams, host, port):
    """Over and over. Multicast stays on the loopback interface, with a TTL of 0."""
    done = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_TTL, 0)
            sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
            sender.bind(("127.0.0.1", 0))
            while not done.is_set():
                for datagram in datagrams:
                    sender.sendto(datagram, (host, port))
                    if done.wait(0.002):
                        return

    (thread := threading.Thread(target=send)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@pytest.mark.parametrize(
    ("choices", "hz"),
    [
        ({"programme": 1}, 300),
        ({"programme": 2}, 500),
        ({"programme": 2, "audio_track": 2}, 700),
        ({"programme": 2, "audio_track": "deu"}, 700),
    ],
)
def test_udp_gives_the_chosen_programme_and_track(multiplex, choices, hz):
    with sending(multiplex, "127.0.0.1", port := free_port()):
        assert pitch(listen(open_source(f"udp://127.0.0.1:{port}", channel(**choices)), RATE, 2), RATE) == hz


@pytest.mark.parametrize("scheme", ["rtp", "udp"])
def test_rtp_is_unwrapped_under_either_scheme(multiplex, scheme):
    wrapped = [rtp(65_500 + number, datagram) for number, datagram in enumerate(multiplex)]
    with sending(wrapped, "127.0.0.1", port := free_port()):
        assert pitch(listen(open_source(f"{scheme}://127.0.0.1:{port}", channel(programme=1)), RATE, 2), RATE) == 300


def test_two_channels_share_a_multicast_group(multiplex):
    url = f"udp://@{GROUP}:{(port := free_port())}?localaddr=127.0.0.1"
    with sending(multiplex, GROUP, port):
        first = open_source(url, channel(programme=1))(RATE)
        next(first)
        assert pitch(listen(open_source(f"{url}&sources=127.0.0.1", channel(programme=2)), RATE, 2), RATE) == 500
        assert pitch(listen(lambda _: first, RATE, 2), RATE) == 300


@pytest.mark.parametrize(
    "other", ["239.255.42.2:{}?localaddr=127.0.0.1", GROUP + ":{}?localaddr=127.0.0.1&sources=127.0.0.2"]
)
def test_another_group_or_sender_on_the_same_port_is_not_heard(multiplex, other):
    with sending(multiplex, GROUP, port := free_port()):
        member = open_source(f"udp://{GROUP}:{port}?localaddr=127.0.0.1", channel(programme=1))(RATE)
        next(member)
        assert "no MPEG-TS came" in failure(f"udp://{other.format(port)}", StalledError, 0.3)
        member.close()


def test_a_unicast_port_in_use_is_explained():
    with socket.socket(type=socket.SOCK_DGRAM) as other:
        other.bind(("127.0.0.1", 0))
        assert "listens on that UDP port" in failure(f"udp://127.0.0.1:{other.getsockname()[1]}")


def test_rtp_that_holds_no_transport_stream_is_a_stall():
    with sending([rtp(1, bytes(160), kind=0)], "127.0.0.1", port := free_port()):
        assert "no MPEG-TS came" in failure(f"rtp://127.0.0.1:{port}", StalledError, 0.3)


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("udp://127.0.0.1", "port"),
        ("udp://secret.example:1234", "IP address"),
        ("udp://127.0.0.1:1234?token=secret", "only options"),
        ("udp://127.0.0.1:1234?localaddr=127.0.0.1", "only to a multicast group"),
        (f"rtp://{GROUP}:1234?localaddr=secret", "IPv4 addresses"),
    ],
)
def test_a_bad_udp_address_is_refused_before_it_is_used(url, says):
    assert says in failure(url)
    with pytest.raises(ValueError, match=says) as caught:
        check_url(url)
    assert "secret" not in str(caught.value)


@seeded
@given(st.lists(st.sampled_from([GROUP, "127.0.0.1", "[::1]", "[", ":", "1234", "?", "&", "sources=", ",", "@", "%"])))
def test_any_udp_address_is_parsed_or_refused(parts):
    try:
        assert 0 < UdpAddress.parse("udp://" + "".join(parts)).port < 65536
    except ValueError as error:
        assert GROUP not in str(error)


@seeded
@given(st.integers(0, 15), st.none() | st.integers(0, 5), st.integers(0, 255), st.binary(max_size=40))
def test_rtp_headers_of_any_shape_are_taken_off(contributors, extension, padding, noise):
    payload = b"G" + noise
    head = bytes([0x80 | contributors | (extension is not None) << 4 | bool(padding) << 5]) + rtp(7, b"")[1:]
    more = b"" if extension is None else b"\xbe\xde" + extension.to_bytes(2) + bytes(4 * extension)
    datagram = head + bytes(4 * contributors) + more + payload + bytes([padding]) * padding
    assert parse(datagram) == (1, 7, payload)
    assert (packet := parse(head + noise)) is None or packet.payload in noise


@seeded
@given(st.integers(0, 65535), st.integers())
def test_rtp_comes_out_in_order_and_once_whatever_is_late_lost_or_repeated(first, seed):
    chance, unwrapper = random.Random(seed), Unwrapper(is_rtp=True)
    kept = [n for n in range(1, 60) if chance.random() > 0.1]
    sent = [0, *sorted(kept + chance.sample(kept, 5), key=lambda n: n + chance.uniform(0, 4)), *range(60, 80)]
    out = b"".join(unwrapper.feed(rtp(first + n, b"G" + bytes([n]) * 187)) for n in sent)
    assert list(out[1::188]) == [0, *kept, *range(60, 80)]


@pytest.mark.parametrize("restart", [{"sequence": 5}, {"sequence": 999, "sender": 2}])
def test_an_rtp_sender_that_starts_again_is_followed_at_once(restart):
    unwrapper, payload = Unwrapper(is_rtp=True), b"G" * 188
    unwrapper.feed(rtp(1000, payload))
    assert unwrapper.feed(rtp(payload=payload, **restart)) == payload


@pytest.fixture(params=["rtsp", "rtmp"])
def server(request, tmp_path):
    """The scheme and port of a server of 440 Hz."""
    with ExitStack() as stack:
        if request.param == "rtsp":
            yield "rtsp", stack.enter_context(rtsp_server(tone(440, 3, RATE), RATE))
        else:
            path = sounds.write(tmp_path / "air.flv", tone(440, 3, RATE), RATE, codec="aac")
            yield "rtmp", stack.enter_context(rtmp_server(path))


def test_rtsp_and_rtmp_are_heard(server):
    assert (
        pitch(listen(open_source("{}://127.0.0.1:{}/live/secret-key".format(*server), channel()), RATE, 1), RATE) == 440
    )


def test_the_secure_forms_need_a_trusted_certificate_for_their_host(server, tmp_path, monkeypatch, capfd):
    scheme, port = server
    own, foreign = certificate(tmp_path, "localhost"), certificate(tmp_path, "elsewhere.invalid")
    with tls_front(port, own) as front, tls_front(port, foreign) as impostor:
        url = scheme + "s://me:secret@localhost:{}/live/secret-key"
        assert "certificate is not trusted" in failure(url.format(front))
        monkeypatch.setenv("SSL_CERT_FILE", str(foreign[0]))
        assert "certificate is not trusted" in failure(url.format(impostor))
        monkeypatch.setenv("SSL_CERT_FILE", str(own[0]))
        assert pitch(listen(open_source(url.format(front), channel()), RATE, 1), RATE) == 440
    assert "secret" not in "".join(capfd.readouterr())


def test_rtsp_logs_in_and_says_when_it_is_turned_away():
    with rtsp_server(tone(440, 3, RATE), RATE, login=f"Basic {base64.b64encode(b'me:secret').decode()}") as port:
        assert pitch(listen(open_source(f"rtsp://me:secret@127.0.0.1:{port}/", channel()), RATE, 1), RATE) == 440
        assert "401" in failure(f"rtsp://me:old-secret@127.0.0.1:{port}/")


def test_rtsp_may_carry_a_transport_stream(multiplex):
    packets = [rtp(number, datagram) for number, datagram in enumerate(multiplex)]
    with rtsp_server_of("m=video 0 RTP/AVP 33", packets) as port:
        source = open_source(f"rtsp://127.0.0.1:{port}/", channel(audio_track=3))
        assert pitch(listen(source, RATE, 1), RATE) == 700


def test_rtsp_that_falls_silent_is_a_stall():
    with rtsp_server(tone(440, 1, RATE), RATE) as port:
        assert "no sound" in failure(f"rtsp://127.0.0.1:{port}/?token=secret", StalledError, 1)


@pytest.mark.parametrize("scheme", ["rtsp", "rtsps", "rtmp", "rtmps"])
def test_a_mute_server_is_a_stall_and_a_closed_port_is_refused(scheme):
    with tcp_server(lambda link: link.makefile("rb").read()) as port:
        url = f"{scheme}://127.0.0.1:{port}/live/secret"
        assert "sent nothing" in failure(url, StalledError, 0.3)
    assert "refused" in failure(url)


def test_watch_logs_no_address_of_a_server_that_fails():
    port = free_port()
    with Watch(*(f"{name}={name}://me:secret@127.0.0.1:{port}/live/secret" for name in ("rtsp", "rtmp"))) as watch:
        watch.expect(2, state="down", reason="the connection was refused")
        watch.process.terminate()
        assert watch.wait() == 0
    assert "secret" not in watch.output()
    assert "FFmpeg" not in watch.output()


@pytest.fixture
def pipe():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"), os.fdopen(writing, "wb", buffering=0) as writer:
        yield reading, writer


def test_standard_input_goes_on_after_a_stall_with_nothing_lost_and_then_ends(pipe, tmp_path):
    reading, writer = pipe
    played = sounds.speech(1, 2, RATE)
    data = sounds.write(tmp_path / "air.wav", played, RATE).read_bytes()
    source, heard = StdinSource(channel(), 0.2, reading), []

    def hear():
        with pytest.raises(MediaError) as caught:
            for block in source(RATE):
                heard.append(block)
        return caught.type

    writer.write(data[:40_001])
    assert hear() is hear() is StalledError
    writer.write(data[40_001:])
    writer.close()
    eventually(lambda: hear() is EndedError)
    np.testing.assert_allclose(np.concatenate(heard), played, atol=1e-4)


def test_standard_input_that_holds_no_sound_says_so_and_ends(pipe):
    reading, writer = pipe
    writer.write(b"nothing to hear")
    writer.close()
    with pytest.raises(EndedError, match="before any audio"):
        next(StdinSource(channel(), descriptor=reading)(RATE))


def test_a_worker_process_hears_the_pipe_and_watch_ends_with_it(add_spots, tmp_path):
    add_spots(coffee=(1, 6))
    air = np.r_[sounds.speech(1, 4, RATE), sounds.spot(1, 6, 22050), sounds.speech(2, 4, RATE)]
    with sounds.write(tmp_path / "air.ts", air, 22050).open("rb") as file, Watch("pipe=-", stdin=file) as watch:
        assert watch.wait() == 0
    assert [event["reference"] for event in watch.events(event="ended")] == ["coffee"]


def test_a_discarded_source_lets_go_of_standard_input(pipe):
    before = threading.active_count()
    with pytest.raises(StalledError):
        next(StdinSource(channel(), 0.05, pipe[0])(RATE))
    eventually(lambda: gc.collect() >= 0 and threading.active_count() <= before)
