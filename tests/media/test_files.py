import os
import socket
import tracemalloc

import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import correlate

from airtally.errors import MediaError
from airtally.media import conform, read_audio
from airtally.media.audio import AudioDecoder
from airtally.media.samples import Gap
from sounds import music, speech, write

RATE = 8000


def read(path):
    return np.concatenate(list(read_audio(path, RATE)))


def locate(part, whole):
    """Where `part` fits best, in seconds, and its correlation there."""
    at = int(np.argmax(correlate(whole, part, "valid")))
    return at / RATE, np.corrcoef(part, whole[at : at + len(part)])[0, 1]


def second(sound, rate, start_s):
    return conform(sound, rate, RATE)[start_s * RATE :][:RATE]


def decode(packets, batch_s=0.5):
    decoder = AudioDecoder(RATE, batch_s)
    return [*(block for packet in packets for block in decoder.feed(packet)), *decoder.flush()]


@pytest.mark.parametrize(
    ("name", "rate", "channels", "options"),
    [
        ("a.wav", 8000, 1, {}),
        ("a.wav", 8000, 1, {"codec": "pcm_mulaw"}),
        ("a.wav", 22050, 2, {"codec": "pcm_u8"}),
        ("a.wav", 96000, 2, {"codec": "pcm_s24le"}),
        ("a.wav", 48000, 6, {"codec": "pcm_f64le"}),
        ("a.aiff", 44100, 2, {}),
        ("a.flac", 48000, 6, {}),
        ("a.flac", 44100, 2, {"cover": True}),
        ("a.mp3", 8000, 1, {}),
        ("a.mp3", 44100, 2, {"cover": True}),
        ("a.m4a", 44100, 2, {"cover": True}),
        ("a.m4a", 48000, 6, {}),
        ("a.mka", 32000, 1, {}),
        ("a.opus", 48000, 2, {}),
        ("a.ogg", 44100, 2, {"codec": "vorbis"}),
    ],
)
def test_formats_that_record_their_delay_are_exact_to_the_sample(tmp_path, name, rate, channels, options):
    sound = music(1, 3, rate)
    path = write(tmp_path / name, np.tile(sound[:, None] / 2, channels), rate, **options)
    start_s, likeness = locate(second(sound, rate, 1), read(path))
    assert start_s == 1
    assert likeness > 0.9


@pytest.mark.parametrize("name", ["a.aac", "a.ac3", "a.mp2", "a.ts", "a.wma"])
def test_other_formats_are_off_by_no_more_than_their_encoders_delay(tmp_path, name):
    sound = music(1, 3, 48000)
    start_s, likeness = locate(second(sound, 48000, 1), read(write(tmp_path / name, sound, 48000)))
    assert start_s == pytest.approx(1, abs=0.05)
    assert likeness > 0.9


def test_stereo_with_one_side_inverted_is_heard(tmp_path):
    sound = music(1, 3, 44100)
    assert locate(second(sound, 44100, 1), read(write(tmp_path / "a.mp3", np.c_[sound, -sound], 44100)))[1] > 0.95


@pytest.mark.parametrize(
    "name",
    ["two words.wav", "Реклама 広告 🎵.wav", "concat:a|b.wav", "take%03d?.wav", "-.wav", os.fsdecode(b"caf\xe9.wav")],
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    write(tmp_path / "plain.wav", music(1, 1, RATE), RATE).rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    assert len(read(name)) == RATE


def test_content_counts_rather_than_the_suffix(tmp_path):
    assert len(read(write(tmp_path / "a.flac", music(1, 1, RATE), RATE).rename(tmp_path / "a.mp3"))) == RATE


def test_a_playlist_on_disk_does_not_reach_the_network(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        segment = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        (tmp_path / "a.m3u8").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{segment}\n#EXT-X-ENDLIST\n")
        with pytest.raises(MediaError):
            read(tmp_path / "a.m3u8")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (lambda path: None, "does not exist"),
        (lambda path: path.touch(), "is empty"),
        (lambda path: path.mkdir(), "is a folder"),
        (lambda path: path.write_text("Not sound at all.\n" * 99), "is damaged"),
        (lambda path: path.write_bytes(write(path, np.zeros(9), RATE).read_bytes()[:-18]), "holds no sound"),
        (lambda path: path.write_text("WEBVTT\n\n00:01.000 --> 00:02.000\nHello\n"), "has no sound track"),
    ],
)
def test_a_bad_file_is_named_with_its_reason(tmp_path, make, reason):
    make(tmp_path / "bad.wav")
    with pytest.raises(MediaError, match=f"bad.wav {reason}"):
        read(tmp_path / "bad.wav")


@pytest.mark.parametrize("name", ["a.ts", "a.mka"])
def test_a_gap_in_the_timestamps_keeps_later_times_right(tmp_path, name):
    sound = speech(1, 12, 48000)
    whole = read(write(tmp_path / f"whole-{name}", sound, 48000))
    blocks = list(read_audio(write(tmp_path / name, sound, 48000, gap=(3, 8)), RATE))
    assert locate(whole[10 * RATE : 11 * RATE], np.concatenate(blocks))[0] == pytest.approx(10, abs=0.002)
    assert sum(len(block) for block in blocks if isinstance(block, Gap)) / RATE == pytest.approx(5, abs=0.15)


@pytest.mark.parametrize("name", ["a.ts", "a.ogg"])
def test_recordings_joined_end_to_end_follow_each_other(tmp_path, name):
    parts = [write(tmp_path / f"{seed}{name}", music(seed, 3, 48000), 48000).read_bytes() for seed in (1, 2)]
    (tmp_path / name).write_bytes(b"".join(parts))
    assert locate(second(music(2, 3, 48000), 48000, 1), read(tmp_path / name))[0] == pytest.approx(4, abs=0.05)


@pytest.mark.parametrize("suffix", [".mp3", ".aac"])
def test_rate_and_layout_may_change_on_the_way(tmp_path, suffix):
    first, then = music(1, 3, 44100), music(2, 3, 32000)
    bare = {"write_xing": "0", "id3v2_version": "0"} if suffix == ".mp3" else {}
    parts = [
        write(tmp_path / f"1{suffix}", np.c_[first, first], 44100, options=bare),
        write(tmp_path / f"2{suffix}", then, 32000, options=bare),
    ]
    joined = tmp_path / f"joined{suffix}"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    expected_s = len(read(parts[0])) / RATE + locate(second(then, 32000, 1), read(parts[1]))[0]
    start_s, likeness = locate(second(then, 32000, 1), read(joined))
    # FFmpeg labels the first MP3 frame after the change with the old rate.
    assert start_s == pytest.approx(expected_s, abs=0.011)
    assert likeness > 0.9


def test_corrupt_packets_cost_only_their_own_time(tmp_path):
    path = write(tmp_path / "a.m4a", music(1, 6, 44100), 44100)
    whole = read(path)
    with av.open(path) as container:
        packets = list(container.demux(audio=0))
        for packet in [packets[40], *packets[100:120]]:
            packet.update(b"\xff" * packet.size)
        damaged = np.concatenate(decode(packets))
    assert len(damaged) == pytest.approx(len(whole), abs=1)
    assert locate(whole[4 * RATE : 5 * RATE], damaged)[0] == pytest.approx(4, abs=1.5 / RATE)


def test_one_wild_timestamp_moves_nothing(tmp_path):
    path = write(tmp_path / "a.mp3", music(1, 3, 44100), 44100)
    with av.open(path) as container:
        packets = list(container.demux(audio=0))
        packets[40].pts += round(500 / packets[40].time_base)
        np.testing.assert_array_equal(np.concatenate(decode(packets)), read(path))


def test_absurd_samples_are_tamed_and_stay_local(tmp_path):
    sound = music(1, 3, 16000)
    damaged = np.c_[sound, sound]
    damaged[4000:4004, 0] = [np.nan, np.inf, -1e30, 1e4]
    decoded = read(write(tmp_path / "a.wav", damaged, 16000, codec="pcm_f32le"))
    assert np.abs(decoded).max() <= 4
    np.testing.assert_allclose(decoded[RATE:], conform(sound, 16000, RATE)[RATE:], atol=1e-6)


@pytest.mark.parametrize("batch_s", [0.01, 0.25, 2])
def test_the_samples_do_not_depend_on_the_batch(tmp_path, batch_s):
    path = write(tmp_path / "a.ts", np.c_[music(1, 6, 48000), music(2, 6, 48000)], 48000, gap=(2, 3))
    with av.open(path) as container:
        blocks = decode(container.demux(audio=0), batch_s)
    np.testing.assert_array_equal(np.concatenate(blocks), read(path))
    assert max(len(block) for block in blocks if not isinstance(block, Gap)) < (2 * batch_s + 0.15) * RATE


def test_memory_does_not_grow_with_length(tmp_path):
    def peak_bytes(minutes):
        path = write(tmp_path / "a.wav", np.zeros(minutes * 60 * 16000, np.float32), 16000)
        tracemalloc.start()
        try:
            assert sum(map(len, read_audio(path, RATE))) == minutes * 60 * RATE
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.5 * peak_bytes(2) > peak_bytes(12)


@pytest.fixture(scope="module")
def intact(tmp_path_factory):
    folder = tmp_path_factory.mktemp("intact")
    return [
        write(folder / f"a.{suffix}", music(1, 2, 48000), 48000)
        for suffix in ("mp3", "m4a", "ts", "ogg", "flac", "wav")
    ]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 5), st.integers(0, 2**32), st.sampled_from([60, 1000, 10**6]), st.booleans())
def test_a_damaged_file_gives_sound_or_a_reason(intact, which, seed, reach, truncate):
    rng = np.random.default_rng(seed)
    data = np.frombuffer(intact[which].read_bytes(), np.uint8).copy()
    count = rng.integers(1, 30)
    data[rng.integers(0, min(reach, len(data)), count)] = rng.integers(0, 256, count)
    path = intact[which].with_stem("damaged")
    path.write_bytes(data[: rng.integers(len(data)) if truncate else None].tobytes())
    try:
        assert all(block.dtype == np.float32 and np.abs(block).max() <= 4 for block in read_audio(path, RATE))
    except MediaError as error:
        assert str(path) in str(error)
