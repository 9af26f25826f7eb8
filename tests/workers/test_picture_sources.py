import base64
import io

import av
import numpy as np
import pytest

from airtally.errors import MediaError
from airtally.media.cues import read_splice
from airtally.media.psi import checksum
from airtally.media.samples import Gap
from airtally.media.scene import Cue, Scene
from airtally.media.tracks import Selection
from airtally_workers.channel_config import ChannelConfig
from airtally_workers.sources.demux import decode_bytes
from airtally_workers.sources.http import HttpSource
from airtally_workers.sources.playlists import parse_hls
from airtally_workers.sources.probe import probe
from clocks import BEEP_S, RATE, Seen, remux, write_clock
from hls_origin import HlsOrigin, cut

KEYED = {"g": "25", "sc_threshold": "0"}
# The examples of SCTE 35, section 14.
INSERT = base64.b64decode("/DAvAAAAAAAA///wFAVIAACPf+/+c2nALv4AUsz1AAAAAAAKAAhDVUVJAAABNWLbowo=")
OPPORTUNITY_END = base64.b64decode("/DAvAAAAAAAA///wBQb+dGKQoAAZAhdDVUVJSAAAjn+fCAgAAAAALKChijUCAKnMZ1g=")
INSERT_S = 0x7369C02E / 90_000


@pytest.fixture(scope="module")
def clock(tmp_path_factory):
    return write_clock(tmp_path_factory.mktemp("clock") / "clock.ts", 8, options=KEYED)


def play(data, channel=None):
    """Each block, with the share of the bytes that had been read when it came."""
    file = io.BytesIO(data)
    return [(block, file.tell() / len(data)) for block in decode_bytes(lambda _: file.read(564), RATE, channel)]


def watch(origin, path="live.m3u8", **settings):
    url, signals = f"{origin.root}/{path}", []
    with pytest.raises(MediaError, match="heard to its end"):
        for signal in HttpSource(url, ChannelConfig("a", url, **settings))(RATE):
            signals.append(signal)
    return signals


def finished(path, kind="ts", **options):
    origin = HlsOrigin(pieces := cut(path, kind), published=len(pieces[1]), window=99, **options)
    origin.finished = True
    return origin


def test_a_live_stream_comes_in_short_scenes_without_delay(clock):
    played = play(clock.read_bytes())
    seen = Seen(block for block, _ in played)
    assert seen.at_s == pytest.approx(np.arange(len(seen.at_s)) / 10)
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S], abs=0.07)
    assert max(len(scene.samples) for scene in seen.scenes) < 0.45 * RATE
    assert Seen(block for block, share in played if share < 0.5).seconds > 3


def test_pictures_alone_are_a_channel(tmp_path):
    played = play(write_clock(tmp_path / "a.ts", sound_s=0).read_bytes())
    seen = Seen(block for block, _ in played)
    assert seen.shown_s == pytest.approx(np.arange(40) / 10, abs=0.065)
    assert all(isinstance(scene.samples, Gap) and len(scene.samples) < 0.45 * RATE for scene in seen.scenes)


@pytest.mark.parametrize("lost", ["audio", "video"])
def test_one_track_goes_on_while_the_other_is_lost_and_they_meet_again(clock, tmp_path, lost):
    path = remux(clock, tmp_path / "a.ts", keep=lambda kind, at_s: kind != lost or not 0.99 < at_s < 4.99)
    seen = Seen(block for block, _ in play(path.read_bytes()))
    assert seen.seconds == pytest.approx(8, abs=0.2)
    assert len(seen.at_s) == pytest.approx(80 if lost == "audio" else 40, abs=3)
    assert seen.shown_s == pytest.approx(seen.at_s, abs=0.15)


def test_sound_only_yields_bare_sound(clock):
    played = play(clock.read_bytes(), ChannelConfig("a", "-", sound_only=True))
    assert sum(len(block) for block, _ in played) / RATE == pytest.approx(8, abs=0.1)


def with_cues(data, messages):
    """Adds a PID of cues to the programme's map, and sends the messages half-way through."""
    packets = [data[at : at + 188] for at in range(0, len(data), 188)]
    for n, packet in enumerate(packets):
        if packet[1:3] == b"\x50\x00":
            section = bytearray(packet[5 : 4 + packet[7]] + b"\x86\xe1\xf4\xf0\x00")
            section[2] += 5
            packets[n] = (packet[:5] + section + checksum(bytes(section))).ljust(188, b"\xff")
    cues = [(b"G\x41\xf4" + bytes([0x10 + n, 0]) + each).ljust(188, b"\xff") for n, each in enumerate(messages)]
    return b"".join([*packets[: len(packets) // 2], *cues, *packets[len(packets) // 2 :]])


def test_a_cue_comes_once_and_points_at_its_picture(clock, tmp_path):
    data = remux(clock, tmp_path / "a.ts", INSERT_S - 6).read_bytes()
    blocks = [block for block, _ in play(with_cues(data, [INSERT[:20] + bytes(30), INSERT, INSERT]))]
    [at] = [n for n, block in enumerate(blocks) if isinstance(block, Cue)]
    cue, seen = blocks[at], Seen(blocks)
    assert (cue.kind, cue.event_id, round(cue.duration_s, 1), cue.raw) == ("out", 0x4800008F, 60.3, INSERT)
    assert np.interp(Seen(blocks[:at]).seconds + cue.after_s, seen.at_s, seen.shown_s) == pytest.approx(5.92, abs=0.1)


def test_a_time_signal_is_named_by_its_segmentation():
    cue, _ = read_splice(OPPORTUNITY_END)
    assert (cue.kind, cue.event_id, cue.description) == ("in", 0x4800008E, "Provider Placement Opportunity End")


def test_a_malformed_cue_is_a_cue_or_nothing():
    rng, kinds = np.random.default_rng(0), set()
    for message in [INSERT, OPPORTUNITY_END] * 300:
        body = np.frombuffer(message[: rng.integers(14, len(message) + 20)][:-4], np.uint8).copy()
        body[rng.integers(1, len(body), 2)] = rng.integers(0, 256, 2)
        splice = read_splice(body.tobytes() + checksum(body.tobytes()))
        kinds.add(splice and splice[0].kind)
    assert kinds == {None, "out", "in", "signal"}


@pytest.mark.parametrize("kind", ["ts", "fmp4"])
def test_hls_segments_bring_their_pictures(clock, kind):
    with finished(clock, kind) as origin:
        seen = Seen(watch(origin))
    assert len(seen.at_s) == pytest.approx(80, abs=2)
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S], abs=0.07)


@pytest.mark.parametrize("sound_s", [0, 8])
def test_missing_hls_segments_move_no_pictures(tmp_path, sound_s):
    with finished(write_clock(tmp_path / "a.ts", 8, sound_s=sound_s, options=KEYED)) as origin:
        origin.gaps = {3, 4, 5}
        seen = Seen(watch(origin))
        assert probe(ChannelConfig("a", origin.url)).heard.kind == ("audio" if sound_s else "video")
    assert seen.seconds == pytest.approx(8, abs=0.25)
    assert len(seen.at_s) == pytest.approx(50, abs=5)
    assert seen.shown_s == pytest.approx(seen.at_s, abs=0.2)


@pytest.fixture
def renditions(clock, tmp_path):
    """A master playlist whose sound and pictures come apart, cut from one clock."""
    header, segments = cut(clock)
    with HlsOrigin((header, segments), published=len(segments), window=99) as pictures:
        parts = []
        for n, (seconds, data) in enumerate(segments):
            (whole := tmp_path / f"{n}.ts").write_bytes(data)
            parts.append(
                (seconds, remux(whole, tmp_path / "part.ts", keep=lambda kind, _: kind == "audio").read_bytes())
            )
        with HlsOrigin((None, parts), published=len(parts), window=99) as sound:
            pictures.finished = sound.finished = True
            sound.pages["master"] = f"""#EXTM3U
                #EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",NAME="x",URI="live.m3u8"
                #EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=384x216,AUDIO="a"
                {pictures.url}""".encode()
            yield sound, pictures


def test_pictures_join_a_separate_audio_rendition(renditions):
    seen = Seen(watch(renditions[0], "master"))
    assert len(seen.at_s) == pytest.approx(80, abs=2)
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S], abs=0.07)


def test_packed_audio_is_placed_by_its_tag(renditions):
    sound = renditions[0]
    for n, (seconds, data) in enumerate(sound.segments):
        with av.open(io.BytesIO(data)) as container:
            packets = [packet for packet in container.demux(audio=0) if packet.size]
        stamp = b"com.apple.streaming.transportStreamTimestamp\0" + packets[0].pts.to_bytes(8)
        tag = b"ID3\4\0\0\0\0\0\x3fPRIV\0\0\0\x35\0\0" + stamp
        sound.segments[n] = seconds, tag + b"".join(map(bytes, packets))
    sound.window = 7  # The sound is joined a segment later than the pictures' playlist begins.
    seen = Seen(watch(sound, "master"))
    assert len(seen.at_s) == pytest.approx(70, abs=2)
    assert seen.shown_at_beeps() == pytest.approx([BEEP_S], abs=0.07)


def test_sound_outlasts_its_pictures_and_they_come_back(renditions, caplog):
    sound, pictures = renditions
    pictures.missing = {1, 2, 3}
    seen = Seen(watch(sound, "master"))
    assert seen.seconds == pytest.approx(8, abs=0.2)
    assert seen.shown_s[-15:] == pytest.approx(seen.at_s[-15:], abs=0.15)
    assert seen.at_s[-1] > 7.8
    assert caplog.text.count("sound goes on alone") == 1


def test_sound_only_fetches_no_pictures(renditions):
    sound, pictures = renditions
    signals = watch(sound, "master", sound_only=True)
    assert any(isinstance(signal, np.ndarray) for signal in signals)
    assert not any(isinstance(signal, Scene) for signal in signals)
    assert not pictures.requests


def test_the_smallest_adequate_picture_comes_first():
    variants = {"hd": "3000000,RESOLUTION=1280x720", "tiny": "90000,RESOLUTION=256x144"}
    variants |= {"fit": "400000,RESOLUTION=416x234", "radio": '96000,CODECS="mp4a.40.2"'}
    text = "".join(f"#EXT-X-STREAM-INF:BANDWIDTH={info}\n{name}\n" for name, info in variants.items())
    assert parse_hls(text, "", Selection(pictures=True)).urls == ["fit", "hd", "tiny", "radio"]
    assert parse_hls(text, "", Selection()).urls[0] == "radio"
