import functools
import subprocess
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sounds
from airtally.errors import MediaError
from airtally.media import read_audio
from airtally.media.samples import Gap
from airtally.media.tracks import Selection
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources.http import HttpSource
from airtally_workers.sources.playlists import parse_hls
from airtally_workers.sources.signal import Break, Dated, Pace, StalledError
from hls_origin import HlsOrigin, cut

RATE = 8000


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return sounds.write(tmp_path_factory.mktemp("hls") / "a.aac", sounds.speech(1, 6, 48000), 48000)


@pytest.fixture(scope="module")
def pieces(sound):
    return functools.cache(lambda kind="ts": cut(sound, kind, 0.6))


def whole(pieces, **options):
    origin = HlsOrigin(pieces, published=len(pieces[1]), window=99, **options)
    origin.finished = True
    return origin


def hear(source, until="heard to its end", error=MediaError, then=lambda signal: None):
    signals = []
    with pytest.raises(error, match=until):
        for signal in source(RATE):
            signals.append(signal)
            then(signal)
    return signals


def seconds(signals, kind=np.ndarray):
    return sum(len(signal) for signal in signals if isinstance(signal, kind)) / RATE


@pytest.mark.parametrize("kind", ["ts", "fmp4", "packed"])
@pytest.mark.parametrize("options", [{}, {"encrypted": True}, {"ranged": True}])
def test_a_finished_playlist_is_heard_once_without_seams(sound, pieces, kind, options):
    with whole(pieces(kind), **options) as origin:
        source = HttpSource(origin.url)
        heard = np.concatenate([signal for signal in hear(source) if isinstance(signal, np.ndarray)])
        assert len({request.client_address for request in origin.requests}) == 1
        assert seconds(hear(source)) == 0
    np.testing.assert_allclose(heard, np.concatenate(list(read_audio(sound, RATE))), atol=1e-4)


@pytest.mark.parametrize("kind", ["ts", "fmp4", "packed"])
@pytest.mark.parametrize("fault", ["missing", "gaps", "corrupt"])
def test_a_lost_segment_is_a_gap_of_its_length_and_dates_stay_true(pieces, kind, fault):
    with whole(pieces(kind), dated=True) as origin:
        getattr(origin, fault).add(4)
        signals = hear(HttpSource(origin.url))
    assert isinstance(signals[0], Pace)
    assert seconds(signals, Gap) == pytest.approx(origin.segments[4][0], abs=0.01)
    assert seconds(signals) == pytest.approx(origin.start_s(99), abs=0.05)
    starts = [s.aired_at - seconds(signals[:n]) for n, s in enumerate(signals) if isinstance(s, Dated)]
    assert starts == pytest.approx([origin.began_at] * len(origin.segments), abs=0.05)


def test_a_discontinuity_is_no_gap(pieces):
    segments = pieces()[1]
    with whole((None, segments[:2] + segments[7:] + pieces("packed")[1][:2])) as origin:
        origin.discontinuities = {2, len(origin.segments) - 2}
        assert seconds(hear(HttpSource(origin.url))) == pytest.approx(origin.start_s(99), abs=0.05)


def test_a_frozen_playlist_is_a_stall_and_the_next_connection_resumes(pieces):
    with HlsOrigin(pieces(), published=4) as origin:
        source = HttpSource(origin.url, stall_s=1)
        first = hear(source, "nothing new", StalledError)
        origin.published, origin.finished = 9, True
        second = hear(source)
    assert seconds(first) == pytest.approx(origin.start_s(4) - origin.start_s(1), abs=0.05)
    assert seconds(second) == pytest.approx(origin.start_s(9) - origin.start_s(4), abs=0.05)


@pytest.mark.parametrize("restarted", [True, False])
def test_a_restarted_sequence_is_followed_and_a_stale_copy_is_not(pieces, restarted):
    with HlsOrigin(pieces(), published=4) as origin:
        source = HttpSource(origin.url, stall_s=1)
        hear(source, "nothing new")
        origin.segments = pieces()[1][5:] if restarted else origin.segments
        origin.published, origin.finished = 3, True
        assert seconds(hear(source)) == pytest.approx(origin.start_s(3) if restarted else 0, abs=0.05)


def test_numbering_that_restarts_within_a_connection_is_a_break(pieces):
    def restart(_):
        origin.first_number, origin.finished = 0, True

    with HlsOrigin(pieces(), published=3) as origin:
        origin.first_number = 500
        signals = hear(HttpSource(origin.url), then=restart)
    assert sum(isinstance(signal, Break) for signal in signals) == 1
    assert seconds(signals) == pytest.approx(2 * origin.start_s(3), abs=0.05)


def test_only_the_wanted_rendition_is_fetched_and_headers_stay_at_home(pieces):
    with whole(pieces()) as home, whole(pieces()) as cdn:
        home.pages["master"] = f"""#EXTM3U
            #EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="x",LANGUAGE="en",DEFAULT=YES,URI="english"
            #EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="y",LANGUAGE="de",URI="{cdn.url}"
            #EXT-X-STREAM-INF:BANDWIDTH=900000,AUDIO="a"
            pictures""".encode()
        url = f"{home.root}/master"
        assert seconds(hear(HttpSource(url, ChannelConfig("a", url, headers={"X-Key": "k"}, audio_track="de")))) > 5
        assert [(request.path, request.headers["X-Key"]) for request in home.requests] == [("/master", "k")]
        assert {request.headers["X-Key"] for request in cdn.requests} == {None}
        hear(HttpSource(url, ChannelConfig("a", url, audio_track="fr")), r"track 1 \(en.*track 2 \(de")


def test_the_cheapest_adequate_variant_comes_first():
    variants = {"hd": "900000", "thin": "24000", "fit": "64000", "mute": '50000,CODECS="avc1.4d"'}
    text = "".join(f"#EXT-X-STREAM-INF:BANDWIDTH={info}\n{name}\n" for name, info in variants.items())
    assert parse_hls(text, "", Selection()).urls == ["fit", "hd", "thin", "mute"]


def test_segments_come_only_over_http_or_trusted_https(pieces, sound, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    with whole(pieces()) as home, whole(pieces(), tls=(certificate, key)) as untrusted:
        for uri, reason in [(sound.as_uri(), "other than HTTP"), (f"{untrusted.root}/0", "not trusted")]:
            home.pages["list"] = f"#EXTM3U\n#EXT-X-TARGETDURATION:6\n#EXTINF:6,\n{uri}\n".encode()
            assert seconds(hear(HttpSource(f"{home.root}/list"), reason)) == 0


_TAGS = ["INF", "-X-KEY", "-X-MAP", "-X-BYTERANGE", "-X-MEDIA", "-X-STREAM-INF", "-X-PROGRAM-DATE-TIME"]
_VALUES = st.sampled_from(["1,", "nan", "-1", "TYPE=AUDIO", "METHOD=AES-128", "BANDWIDTH=1"]) | st.text(max_size=9)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.builds("#EXT{}:{}".format, st.sampled_from(_TAGS), _VALUES) | st.just("a.ts")))
def test_any_playlist_is_read_or_refused_with_a_reason(lines):
    with suppress(MediaError):
        playlist = parse_hls("\n".join(["#EXT-X-TARGETDURATION:2", *lines]), "", Selection())
        assert getattr(playlist, "urls", None) or 0 <= playlist.target_s <= 600
