import base64
import io
import json
import re
import subprocess
import threading

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import sounds
from airtally.errors import MediaError
from airtally.media import read_audio
from airtally.media.sniff import sniff
from airtally_workers.sources.demux import decode_bytes
from airtally_workers.sources.http import HttpSource
from airtally_workers.sources.icy import IcySplitter
from airtally_workers.sources.signal import Title
from servers import free_port
from streams import AIRTALLY, http_server, reply

RATE = 11025
SECONDS = 6


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    folder, cache = tmp_path_factory.mktemp("encoded"), {}

    def encode(suffix, rate=44100, **options):
        key = suffix, rate, str(options)
        if key not in cache:
            cache[key] = sounds.write(
                folder / f"a{suffix}", sounds.music(1, SECONDS, rate), rate, **options
            ).read_bytes()
        return cache[key]

    return encode


def seconds_of(blocks):
    return sum(map(len, blocks)) / RATE


def trickle(data):
    file = io.BytesIO(data)
    return file, lambda count: file.read(min(count, 500))


@pytest.mark.parametrize(
    ("suffix", "rate"), [(".mp3", 44100), (".mp3", 22050), (".mp3", 8000), (".mp2", 48000), (".aac", 44100)]
)
@pytest.mark.parametrize("offset", [0, 1001, 2500])
def test_a_stream_joined_mid_frame_plays_within_two_seconds_of_its_bytes(encoded, suffix, rate, offset):
    data = encoded(suffix, rate)
    file, read = trickle(data[offset:])
    blocks = decode_bytes(read, RATE)
    first = next(blocks)
    assert file.tell() < 2 * len(data) / SECONDS
    assert seconds_of([first, *blocks]) == pytest.approx(SECONDS * (1 - offset / len(data)), abs=0.3)


@pytest.mark.parametrize(
    ("suffix", "options"),
    [(".ogg", {}), (".ogg", {"codec": "flac"}), (".flac", {}), (".wav", {}), (".mka", {}), (".mp3", {"cover": True})],
)
def test_containers_are_told_by_their_bytes(encoded, suffix, options):
    assert seconds_of(decode_bytes(trickle(encoded(suffix, **options))[1], RATE)) == pytest.approx(SECONDS, abs=0.2)


def test_chained_ogg_plays_on_into_the_next_track(encoded):
    data = encoded(".ogg") + encoded(".ogg", bit_rate=32000)
    assert seconds_of(decode_bytes(trickle(data)[1], RATE)) == pytest.approx(2 * SECONDS, abs=0.2)


def test_corrupt_bytes_cost_only_their_own_stretch(encoded):
    data = bytearray(encoded(".mp3"))
    data[20000:21000] = np.random.default_rng(1).bytes(1000)
    assert seconds_of(decode_bytes(trickle(data)[1], RATE)) == pytest.approx(SECONDS, abs=0.4)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from([b"", b"ID3", b"\xff\xfb", b"\xff\xf1", b"\xff\xe3"]), st.binary(max_size=300))
def test_frames_are_found_after_any_bytes(encoded, prefix, junk):
    frames = encoded(".mp3")[5000:]
    head = prefix + junk
    opening = sniff(b"\0" + head + frames)
    assert opening.format == "frames"
    assert opening.offset <= 1 + len(head) + sniff(frames).offset
    assume(not re.match(rb"(\xef\xbb\xbf)?\s*(<|#|\[|http)", head, re.IGNORECASE))  # A page or a playlist is refused.
    assert sniff(head[:10]) is None


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([".mp3", ".aac", ".ogg"]), st.integers(0, 6000), st.binary(min_size=1), st.integers(0, 12000))
def test_a_damaged_stream_gives_sane_samples_or_a_reason(encoded, suffix, offset, junk, length):
    data = encoded(suffix)
    try:
        for block in decode_bytes(trickle((data[:offset] + junk + data[offset:])[:length])[1], RATE):
            assert np.abs(block).max() <= 4
    except MediaError as error:
        assert "stream" in str(error) or "sound" in str(error)


def test_a_playlist_is_refused_and_the_file_that_it_names_stays_unread(encoded, tmp_path):
    (tmp_path / "private.mp3").write_bytes(encoded(".mp3"))
    for body, reason in [
        (
            f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\nfile://{tmp_path}/private.mp3\n#EXT-X-ENDLIST\n",
            "other than HTTP",
        ),
        (f"ffconcat version 1.0\nfile {tmp_path}/private.mp3\n", "before any audio"),
        ("<!DOCTYPE html><p>Listen live", "web page"),
        ("words " * 20000, "holds no audio"),
    ]:
        with http_server(lambda h, body=body: reply(h, body.encode())) as url, pytest.raises(MediaError, match=reason):
            list(HttpSource(url)(RATE))


def test_a_redirect_cannot_reach_a_local_file(encoded, tmp_path):
    (file := tmp_path / "private.mp3").write_bytes(encoded(".mp3"))
    with (
        http_server(lambda handler: reply(handler, status=302, headers={"Location": file.as_uri()})) as url,
        pytest.raises(MediaError, match="other than HTTP"),
    ):
        next(HttpSource(url)(RATE))


def test_a_login_goes_to_its_own_origin_and_not_to_a_redirect(encoded):
    seen = []

    def answer(handler):
        seen.append((handler.path, handler.headers["Authorization"]))
        moved = handler.path != "/moved"
        reply(handler, b"" if moved else encoded(".mp3"), 302 if moved else 200, {"Location": f"{other}/moved"})

    with http_server(answer) as url, http_server(answer) as other:
        assert seconds_of(HttpSource(url.replace("//", "//me:p%40ss@") + "/é a?t=1")(RATE)) > SECONDS - 0.2
    assert seen == [("/%C3%A9%20a?t=1", f"Basic {base64.b64encode(b'me:p@ss').decode()}"), ("/moved", None)]


def test_a_certificate_must_be_trusted_and_for_this_host(encoded, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with http_server(lambda handler: reply(handler, encoded(".mp3")), (certificate, key)) as url:
        with pytest.raises(MediaError, match="certificate is not trusted"):
            next(HttpSource(url)(RATE))
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        assert seconds_of(HttpSource(url)(RATE)) > SECONDS - 0.2
        with pytest.raises(MediaError, match="certificate is not trusted"):
            next(HttpSource(url.replace("127.0.0.1", "localhost"))(RATE))


def test_failures_are_put_in_plain_words():
    with pytest.raises(MediaError, match=r"^the connection was refused$"):
        next(HttpSource(f"http://127.0.0.1:{free_port()}/?token=secret")(RATE))
    for answer, reason in [
        (lambda handler: handler.send_error(404, "no token=secret"), "the server answered 404 Not Found"),
        (lambda handler: handler.wfile.write(b"token=secret\r\n"), "the server's answer is not valid HTTP"),
        (lambda handler: None, "the server broke off the connection"),
    ]:
        with http_server(answer) as url, pytest.raises(MediaError, match=f"^{reason}$"):
            next(HttpSource(url)(RATE))


def test_a_stall_is_an_error_after_the_audio_before_it(encoded):
    done, blocks = threading.Event(), []
    with http_server(lambda handler: (reply(handler, encoded(".mp3")), done.wait())) as url:
        with pytest.raises(MediaError, match="sent nothing for 1 s"):
            for block in HttpSource(url, stall_s=1)(RATE):
                blocks.append(block)
        done.set()
    assert seconds_of(blocks) > SECONDS - 0.2


def test_a_file_is_not_played_twice(encoded):
    headers = {"Content-Length": str(len(encoded(".mp3"))), "ETag": '"1"'}
    with http_server(lambda handler: reply(handler, encoded(".mp3"), headers=headers)) as url:
        source = HttpSource(url)
        assert seconds_of(source(RATE)) > SECONDS - 0.2
        with pytest.raises(MediaError, match="a file, not a live stream"):
            next(source(RATE))


@pytest.mark.parametrize(
    ("suffix", "first", "then"),
    [
        (".ts", {}, {"options": {"mpegts_start_pid": "999"}, "codec": "aac", "rate": 48000}),
        (".ts", {}, {"codec": "ac3", "rate": 32000}),
        (".ogg", {}, {"codec": "flac", "rate": 22050}),
    ],
)
def test_a_new_pid_codec_or_link_is_followed_live_and_in_files(encoded, tmp_path, suffix, first, then):
    (path := tmp_path / f"a{suffix}").write_bytes(data := encoded(suffix, **first) + encoded(suffix, **then))
    assert seconds_of(decode_bytes(trickle(data)[1], RATE)) == pytest.approx(2 * SECONDS, abs=0.2)
    assert seconds_of(read_audio(path, RATE)) == pytest.approx(2 * SECONDS, abs=0.2)


def test_mp3_may_turn_into_aac(encoded):
    data = encoded(".mp3")[:-100] + encoded(".aac", 48000)
    assert seconds_of(decode_bytes(trickle(data)[1], RATE)) == pytest.approx(2 * SECONDS, abs=0.2)


def test_a_gap_across_the_timestamp_wrap_keeps_its_length(encoded):
    data = encoded(".ts", gap=(2, 4), options={"output_ts_offset": str(2**33 / 90000 - 3)})
    assert seconds_of(decode_bytes(trickle(data)[1], RATE)) == pytest.approx(SECONDS, abs=0.1)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 2**32))
def test_a_damaged_transport_stream_keeps_most_of_its_sound(encoded, seed):
    rng, data = np.random.default_rng(seed), np.frombuffer(encoded(".ts"), np.uint8).copy()
    data[rng.integers(0, len(data), 20)] = rng.integers(0, 256, 20)
    assert seconds_of(decode_bytes(trickle(data[rng.integers(999) :].tobytes())[1], RATE)) > SECONDS - 1.5


def with_titles(audio, interval):
    title = b"\x02" + b"StreamTitle='It's on';".ljust(32, b"\0")
    parts = [audio[at : at + interval] for at in range(0, len(audio), interval)]
    return b"".join(part + (title if len(part) == interval else b"") for part in parts)


@settings(derandomize=True, deadline=None)
@given(st.binary(min_size=40), st.integers(1, 40), st.integers(1, 99))
def test_titles_come_out_however_the_bytes_are_cut(audio, interval, step):
    icy, data = IcySplitter(interval), with_titles(audio, interval)
    assert b"".join(icy.feed(data[at : at + step]) for at in range(0, len(data), step)) == audio
    assert icy.title == "It's on"


@pytest.mark.parametrize("links", ["[playlist]\r\nFile1=/dead\r\nFile2=/icy\r\n", "#EXTM3U\n/dead\n/icy\n"])
def test_links_lead_past_a_dead_mirror_to_shoutcast(encoded, links):
    def answer(handler):
        if handler.path == "/icy":
            handler.wfile.write(b"ICY 200 OK\r\nicy-metaint:8192\r\n\r\n" + with_titles(encoded(".mp3"), 8192))
        else:
            reply(handler, links.encode(), 404 if handler.path == "/dead" else 200)

    with http_server(answer) as url:
        signals = list(HttpSource(url)(RATE))
    assert [signal for signal in signals if isinstance(signal, Title)] == [Title("It's on")]
    assert seconds_of(s for s in signals if isinstance(s, np.ndarray)) == pytest.approx(SECONDS, abs=0.1)


def test_probe_lists_the_tracks_or_says_what_there_is(encoded):
    with http_server(lambda handler: reply(handler, encoded(".ts"))) as url:
        track = json.loads(subprocess.check_output([AIRTALLY, "probe", url, "--json"]))
        wrong = subprocess.run([AIRTALLY, "probe", url, "--programme", "7"], capture_output=True, text=True)
    assert (track["programme"], track["audio_track"], track["pid"], track["heard"]) == (1, 1, 256, True)
    assert wrong.returncode == 1
    assert "no programme 7 with sound; there is programme 1 with track 1" in wrong.stderr
